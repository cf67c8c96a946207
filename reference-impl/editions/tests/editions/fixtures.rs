//! Made-up tables and structures, in the publishers' layouts and with their quirks.

/// A Statistics Canada table. Each row is a period, a coordinate, a place and a value.
pub fn statcan(rows: &[(&str, &str, &str, &str)]) -> String {
    let header = "\u{feff}\"REF_DATE\",\"GEO\",\"DGUID\",\"Berries, by kind\",\"UOM\",\"UOM_ID\",\
                  \"SCALAR_FACTOR\",\"SCALAR_ID\",\"VECTOR\",\"COORDINATE\",\"VALUE\",\"STATUS\",\
                  \"SYMBOL\",\"TERMINATED\",\"DECIMALS\"\n";
    let row = |(period, coordinate, place, value): &(&str, &str, &str, &str)| {
        let status = if value.is_empty() { ".." } else { "" };
        format!(
            "\"{period}\",\"{place}\",\"2021A0001\",\"Cranberries, fresh\",\"Tonnes\",\"07\",\
             \"units \",\"0\",\"v1\",\"{coordinate}\",\"{value}\",\"{status}\",\"\",\"\",\"1\"\n"
        )
    };
    header.to_owned() + &rows.iter().map(row).collect::<String>()
}

pub fn berries() -> String {
    statcan(&[
        ("2024", "1.1", "Québec", "1250.5"),
        ("2024", "1.10", "Nova Scotia", "0"),
        ("2025", "1.1", "Québec", ""),
    ])
}

pub const BERRIES_METADATA: &str = "\u{feff}\"Cube Title\",\"Product Id\",\"CANSIM Id\",URL,\
\"Cube Notes\",\"Archive Status\",Frequency,\"Start Reference Period\"
\"Berry harvest, annual\",\"99100001\",,\"https://example.org/99100001\",1,CURRENT,Annual,2024-01-01,

\"Dimension ID\",\"Dimension name\",\"Dimension Notes\"
1,Geography,
2,\"Berries, by kind\",

\"Dimension ID\",\"Member Name\",\"Classification Code\"
1,Québec,[24]

Symbol Legend
Description,Symbol
missing,..,

\"Subject Code\",\"Subject Name\"
99,Horticulture

\"Note ID\",Note
1,\"Wild bogs are left out.\"
";

/// SDMX-CSV 2.0 of the dataflow that [`structures`] defines. A row is an action and what follows.
pub fn ferries(rows: &[&str]) -> String {
    let rows: String =
        rows.iter().map(|row| format!("dataflow,TEST:FERRIES(1.0),{row}\n")).collect();
    format!("STRUCTURE,STRUCTURE_ID,ACTION,PORT,TIME_PERIOD,OBS_VALUE,CONF_STATUS,NOTE\n{rows}")
}

/// SDMX-ML 2.1. `more` goes among the dimensions or the attributes, whichever it is.
pub fn structures(harbour_name: &str, more: &str) -> String {
    let (dimension, attribute) = if more.contains("Dimension") { (more, "") } else { ("", more) };
    let concept = |id: &str| {
        format!(
            r#"<s:ConceptIdentity><Ref agencyID="TEST" maintainableParentID="CS"
               maintainableParentVersion="1.0" id="{id}"/></s:ConceptIdentity>"#
        )
    };
    let (port, time, value) = (concept("PORT"), concept("TIME_PERIOD"), concept("OBS_VALUE"));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<m:Structure xmlns:m="http://www.sdmx.org/resources/sdmxml/schemas/v2_1/message"
  xmlns:s="http://www.sdmx.org/resources/sdmxml/schemas/v2_1/structure"
  xmlns:c="http://www.sdmx.org/resources/sdmxml/schemas/v2_1/common"><m:Structures>
<s:Dataflows><s:Dataflow agencyID="TEST" id="FERRIES" version="1.0">
  <c:Name xml:lang="en">Ferry passengers</c:Name>
  <s:Structure><Ref agencyID="TEST" id="DSD" version="1.0"/></s:Structure>
</s:Dataflow></s:Dataflows>
<s:Codelists><s:Codelist agencyID="TEST" id="CL_PORT" version="1.0">
  <c:Name xml:lang="en">Ports</c:Name>
  <s:Code id="NA"><c:Name xml:lang="en">{harbour_name}</c:Name><c:Name xml:lang="fr">Île nord</c:Name></s:Code>
  <s:Code id="01"><c:Name xml:lang="en">Old quay</c:Name><s:Parent><Ref id="NA"/></s:Parent></s:Code>
</s:Codelist></s:Codelists>
<s:Concepts><s:ConceptScheme agencyID="TEST" id="CS" version="1.0">
  <c:Name xml:lang="en">Concepts</c:Name>
  <s:Concept id="PORT"><c:Name xml:lang="en">Port of departure</c:Name><s:CoreRepresentation>
    <s:Enumeration><Ref agencyID="TEST" id="CL_PORT" version="1.0"/></s:Enumeration>
  </s:CoreRepresentation></s:Concept>
</s:ConceptScheme></s:Concepts>
<s:DataStructures><s:DataStructure agencyID="TEST" id="DSD" version="1.0">
  <c:Name xml:lang="en">Ferries</c:Name><s:DataStructureComponents>
  <s:DimensionList><s:Dimension>{port}</s:Dimension>{dimension}
    <s:TimeDimension id="TIME_PERIOD">{time}</s:TimeDimension></s:DimensionList>
  <s:AttributeList><s:Attribute id="NOTE" assignmentStatus="Mandatory"><s:AttributeRelationship>
    <s:Dimension><Ref id="PORT"/></s:Dimension></s:AttributeRelationship></s:Attribute>{attribute}
  </s:AttributeList>
  <s:MeasureList><s:PrimaryMeasure id="OBS_VALUE">{value}</s:PrimaryMeasure></s:MeasureList>
</s:DataStructureComponents></s:DataStructure></s:DataStructures>
</m:Structures></m:Structure>"#
    )
}

/// `structures("North arm", "")` as SDMX-JSON 2.0.
pub fn structures_json() -> serde_json::Value {
    let urn = |kind: &str, id: &str| format!("urn:sdmx:org.sdmx.infomodel.{kind}=TEST:{id}");
    let concept = |id: &str| urn("conceptscheme.Concept", &format!("CS(1.0).{id}"));
    serde_json::json!({ "data": {
        "dataflows": [{
            "agencyID": "TEST", "id": "FERRIES", "version": "1.0", "name": "Ferry passengers",
            "structure": urn("datastructure.DataStructure", "DSD(1.0)"),
        }],
        "codelists": [{ "agencyID": "TEST", "id": "CL_PORT", "version": "1.0", "name": "Ports", "codes": [
            { "id": "NA", "name": "North arm", "names": { "fr": "Île nord", "en": "North arm" } },
            { "id": "01", "name": "Old quay", "parent": "NA" },
        ]}],
        "conceptSchemes": [{ "agencyID": "TEST", "id": "CS", "version": "1.0", "name": "Concepts", "concepts": [{
            "id": "PORT", "name": "Port of departure",
            "coreRepresentation": { "enumeration": urn("codelist.Codelist", "CL_PORT(1.0)") },
        }]}],
        "dataStructures": [{
            "agencyID": "TEST", "id": "DSD", "version": "1.0", "name": "Ferries",
            "dataStructureComponents": {
                "attributeList": { "attributes": [
                    { "id": "NOTE", "usage": "mandatory", "attributeRelationship": { "dimensions": ["PORT"] } },
                ]},
                "dimensionList": {
                    "dimensions": [{ "id": "PORT", "conceptIdentity": concept("PORT") }],
                    "timeDimension": { "id": "TIME_PERIOD", "conceptIdentity": concept("TIME_PERIOD") },
                },
                "measureList": { "measures": [{ "id": "OBS_VALUE", "conceptIdentity": concept("OBS_VALUE") }] },
            },
        }],
    }})
}
