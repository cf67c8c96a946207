//! SDMX-JSON structure messages.

use serde_json::Value;

use super::{Artefact, Component, Item, Texts, concept_id, id_in, known_kind, other_kind};
use crate::Role;

/// The elements of an array. A lone object counts as one, as 1.0 writes the primary measure.
fn each(value: &Value) -> &[Value] {
    match value {
        Value::Array(values) => values,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(|text| text.trim().into())
}

fn texts(node: &Value, field: &str) -> Texts {
    let by_language = node[format!("{field}s")].as_object().or(node[field].as_object());
    match by_language {
        Some(all) => all.iter().filter_map(|(k, text)| Some((k.clone(), string(text)?))).collect(),
        None => string(&node[field]).map(|text| ("en".into(), text)).into_iter().collect(),
    }
}

fn reference(value: &Value) -> Option<String> {
    value.as_str().map(id_in)
}

fn add_items(node: &Value, member: &str, parent: Option<&str>, items: &mut Vec<Item>) {
    for child in each(&node[member]) {
        let id = child["id"].as_str().unwrap_or_default();
        items.push(Item {
            id: id.into(),
            names: texts(child, "name"),
            descriptions: texts(child, "description"),
            parent: string(&child["parent"]).or(parent.map(Into::into)),
            codelist: reference(&child["coreRepresentation"]["enumeration"]),
        });
        add_items(child, member, Some(id), items);
    }
}

fn component(node: &Value, role: Role) -> Option<Component> {
    let (concept, local) = (reference(&node["conceptIdentity"]), &node["localRepresentation"]);
    let usage = node["usage"].as_str().or(node["assignmentStatus"].as_str());
    let related = ["dimensions", "group"].map(|to| each(&node["attributeRelationship"][to]));
    let types = ["format", "textFormat"]
        .into_iter()
        .flat_map(|f| ["textType", "dataType"].map(|t| &local[f][t]));
    Some(Component {
        id: string(&node["id"]).or(concept_id(concept.as_deref()))?,
        role,
        concept,
        codelist: reference(&local["enumeration"]),
        text_type: types.into_iter().find_map(string),
        mandatory: role == Role::Attribute
            && (node["isMandatory"] == true
                || usage.is_some_and(|u| u.eq_ignore_ascii_case("mandatory"))),
        attached_to: related.into_iter().flatten().filter_map(string).collect(),
    })
}

fn components(structure: &Value) -> Vec<Component> {
    let places = [
        ("dimensionList", "dimensions", Role::Dimension),
        ("dimensionList", "measureDimensions", Role::Dimension),
        ("dimensionList", "timeDimensions", Role::Time),
        ("dimensionList", "timeDimension", Role::Time),
        ("measureList", "measures", Role::Measure),
        ("measureList", "primaryMeasure", Role::Measure),
        ("attributeList", "attributes", Role::Attribute),
    ];
    let nodes = places.into_iter().flat_map(|(list, member, role)| {
        each(&structure["dataStructureComponents"][list][member])
            .iter()
            .map(move |node| (node, role))
    });
    nodes.filter_map(|(node, role)| component(node, role)).collect()
}

fn artefact(node: &Value, group: &str) -> Option<Artefact> {
    let (agency, id) = (node["agencyID"].as_str()?, node["id"].as_str()?);
    let class = group.strip_suffix('s').unwrap_or(group);
    let mut artefact = Artefact {
        id: format!("{agency}:{id}({})", node["version"].as_str().unwrap_or("1.0")),
        names: texts(node, "name"),
        descriptions: texts(node, "description"),
        partial: node["isPartial"] == true,
        ..Artefact::default()
    };
    if let Some((kind, _, member)) = known_kind(class) {
        artefact.kind = kind.into();
        artefact.structure = reference(&node["structure"]);
        artefact.components = components(node);
        add_items(node, member, None, &mut artefact.items);
    } else {
        let own_link = each(&node["links"]).iter().find(|link| link["rel"] == "self");
        let urn = node["urn"].as_str().or(own_link.and_then(|link| link["urn"].as_str()));
        let (initial, rest) = class.split_at_checked(1)?;
        artefact.kind = other_kind(urn, &(initial.to_uppercase() + rest));
        let mut definition = node.clone();
        definition.sort_all_objects();
        artefact.definition = Some(definition.to_string());
    }
    (node["isExternalReference"] != true || artefact.structure.is_some()).then_some(artefact)
}

pub fn read(source: &str) -> Result<Vec<Artefact>, String> {
    let message: Value =
        serde_json::from_str(source).map_err(|flaw| format!("it is not JSON: {flaw}."))?;
    let groups = message["data"].as_object().into_iter().flatten();
    Ok(groups
        .flat_map(|(group, nodes)| each(nodes).iter().filter_map(|node| artefact(node, group)))
        .collect())
}
