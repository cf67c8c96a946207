//! SDMX-ML structure messages. Elements are matched by local name, which 2.1 and 3.0 share.

use roxmltree::{Document, Node};

use super::{Artefact, Component, Item, Texts, concept_id, id_in, known_kind, other_kind};
use crate::Role;

fn children<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.is_element() && child.tag_name().name() == name)
}

fn at<'a>(node: Node<'a, 'a>, path: &[&'a str]) -> Option<Node<'a, 'a>> {
    path.iter().try_fold(node, |node, name| children(node, name).next())
}

fn text(node: Node) -> String {
    let pieces = node.descendants().filter(Node::is_text).filter_map(|piece| piece.text());
    pieces.collect::<String>().trim().into()
}

fn texts(node: Node, name: &str) -> Texts {
    let language =
        |node: Node| node.attribute((roxmltree::NS_XML_URI, "lang")).unwrap_or("en").into();
    children(node, name).map(|child| (language(child), text(child))).collect()
}

fn is_true(node: Node, attribute: &str) -> bool {
    matches!(node.attribute(attribute), Some("true" | "1"))
}

/// What `node` refers to, by a `Ref`, a `URN` or its own text.
fn reference(node: Node) -> Option<String> {
    let Some(to) = children(node, "Ref").next() else {
        return Some(id_in(&text(node))).filter(|id| !id.is_empty());
    };
    let (id, version) = (to.attribute("id")?, |name| to.attribute(name).unwrap_or("1.0"));
    Some(match (to.attribute("agencyID"), to.attribute("maintainableParentID")) {
        (Some(agency), Some(scheme)) => {
            format!("{agency}:{scheme}({}).{id}", version("maintainableParentVersion"))
        }
        (Some(agency), None) => format!("{agency}:{id}({})", version("version")),
        (None, _) => id.into(),
    })
}

fn add_items(node: Node, element: &str, parent: Option<&str>, items: &mut Vec<Item>) {
    for child in children(node, element) {
        let id = child.attribute("id").unwrap_or_default();
        items.push(Item {
            id: id.into(),
            names: texts(child, "Name"),
            descriptions: texts(child, "Description"),
            parent: at(child, &["Parent"]).and_then(reference).or(parent.map(Into::into)),
            codelist: at(child, &["CoreRepresentation", "Enumeration"]).and_then(reference),
        });
        add_items(child, element, Some(id), items);
    }
}

fn components(structure: Node) -> Vec<Component> {
    let component = |node: Node| {
        let role = match node.tag_name().name() {
            "Dimension" | "MeasureDimension" => Role::Dimension,
            "TimeDimension" => Role::Time,
            "PrimaryMeasure" | "Measure" => Role::Measure,
            "Attribute" | "ReportingYearStartDay" => Role::Attribute,
            _ => return None,
        };
        let concept = at(node, &["ConceptIdentity"]).and_then(reference);
        let usage = node.attribute("assignmentStatus").or(node.attribute("usage"));
        let related = at(node, &["AttributeRelationship"]).into_iter().flat_map(|r| r.children());
        let related = related.filter(|to| matches!(to.tag_name().name(), "Dimension" | "Group"));
        let format = at(node, &["LocalRepresentation", "TextFormat"]);
        Some(Component {
            id: node.attribute("id").map(Into::into).or(concept_id(concept.as_deref()))?,
            role,
            concept,
            codelist: at(node, &["LocalRepresentation", "Enumeration"]).and_then(reference),
            text_type: format.and_then(|format| format.attribute("textType")).map(Into::into),
            mandatory: role == Role::Attribute
                && usage.is_some_and(|u| u.eq_ignore_ascii_case("mandatory")),
            attached_to: related.filter_map(reference).collect(),
        })
    };
    let lists = ["DimensionList", "MeasureList", "AttributeList"].into_iter();
    let lists = lists.filter_map(|list| at(structure, &["DataStructureComponents", list]));
    lists.flat_map(|list| list.children()).filter_map(component).collect()
}

fn artefact(node: Node, source: &str) -> Option<Artefact> {
    let (agency, id) = (node.attribute("agencyID")?, node.attribute("id")?);
    let class = node.tag_name().name();
    let mut artefact = Artefact {
        id: format!("{agency}:{id}({})", node.attribute("version").unwrap_or("1.0")),
        names: texts(node, "Name"),
        descriptions: texts(node, "Description"),
        partial: is_true(node, "isPartial"),
        ..Artefact::default()
    };
    if let Some((kind, element, _)) = known_kind(class) {
        artefact.kind = kind.into();
        artefact.structure = at(node, &["Structure"]).and_then(reference);
        artefact.components = components(node);
        add_items(node, element, None, &mut artefact.items);
    } else {
        artefact.kind = other_kind(node.attribute("urn"), class);
        let words: Vec<_> = source[node.range()].split_whitespace().collect();
        artefact.definition = Some(words.join(" ").replace("> <", "><"));
    }
    // A stub names an artefact and says nothing of its content.
    (!is_true(node, "isExternalReference") || artefact.structure.is_some()).then_some(artefact)
}

pub fn read(source: &str) -> Result<Vec<Artefact>, String> {
    let document = Document::parse(source)
        .map_err(|flaw| format!("it is not XML that can be read: {flaw}."))?;
    let root = document.root_element();
    if root.tag_name().namespace().is_some_and(|namespace| namespace.contains("v2_0")) {
        return Err("it is SDMX-ML 2.0. Ask the service for version 2.1 or later.".into());
    }
    let groups = children(root, "Structures").flat_map(|all| all.children());
    Ok(groups
        .flat_map(|group| group.children())
        .filter_map(|node| artefact(node, source))
        .collect())
}
