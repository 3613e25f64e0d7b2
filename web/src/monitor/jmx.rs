//! Choosing beans as Hadoop's `/jmx` does: `?qry=PATTERN`, or `?get=PATTERN::ATTRIBUTE`.

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Far longer than any bean's name.
const PATTERN_BYTES_MAX: usize = 1_024;

pub(super) struct Bean {
    pub(super) name: String,
    pub(super) modeler_type: String,
    pub(super) attributes: Map<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct Query {
    qry: Option<String>,
    get: Option<String>,
}

impl Query {
    pub(super) fn answer(&self, beans: Vec<Bean>) -> (StatusCode, Json<Value>) {
        let (pattern, attribute) = match &self.get {
            None => (Some(self.qry.as_deref().filter(|pattern| !pattern.is_empty()).unwrap_or("*:*")), None),
            Some(get) => get.split_once("::").unzip(),
        };
        let Some(pattern) = pattern.and_then(ObjectName::parse) else {
            let refusal = json!({ "result": "ERROR", "message": "query format is not as expected." });
            return (StatusCode::BAD_REQUEST, Json(refusal));
        };
        let (mut status, mut chosen) = (StatusCode::OK, Vec::new());
        for Bean { name, modeler_type, mut attributes } in beans.into_iter().filter(|bean| pattern.matches(&bean.name))
        {
            if let Some(attribute) = attribute {
                attributes.retain(|key, _| key == attribute);
                if attributes.is_empty() {
                    status = StatusCode::NOT_FOUND;
                    attributes.insert("result".into(), "ERROR".into());
                    attributes
                        .insert("message".into(), format!("No attribute with name {attribute} was found.").into());
                }
            }
            attributes.extend([("name".into(), name.into()), ("modelerType".into(), modeler_type.into())]);
            chosen.push(attributes);
        }
        (status, Json(json!({ "beans": chosen })))
    }
}

/// `domain:key=value,…`. In a pattern, the domain and the values may hold `*` and `?`, and a lone `*` allows other keys.
struct ObjectName<'a> {
    domain: &'a str,
    properties: Vec<(&'a str, &'a str)>,
    allows_others: bool,
}

impl<'a> ObjectName<'a> {
    fn parse(text: &'a str) -> Option<ObjectName<'a>> {
        let (domain, list) = text.split_once(':').filter(|_| text.len() <= PATTERN_BYTES_MAX)?;
        let properties = list.split(',').filter(|&property| property != "*").map(|property| property.split_once('='));
        let allows_others = list.split(',').any(|property| property == "*");
        Some(ObjectName { domain, properties: properties.collect::<Option<_>>()?, allows_others })
    }

    fn matches(&self, name: &str) -> bool {
        let Some(name) = ObjectName::parse(name) else { return false };
        let has = |&(key, pattern): &(&str, &str)| {
            name.properties.iter().any(|&(own, value)| own == key && wildcard_matches(pattern, value))
        };
        wildcard_matches(self.domain, name.domain)
            && self.properties.iter().all(has)
            && (self.allows_others || self.properties.len() == name.properties.len())
    }
}

fn wildcard_matches(pattern: &str, text: &str) -> bool {
    // Whether the pattern so far matches the text's first 0, 1, 2… bytes.
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    for wanted in pattern.bytes() {
        if wanted == b'*' {
            reached.iter_mut().skip_while(|reached| !**reached).for_each(|reached| *reached = true);
        } else {
            let steps =
                text.bytes().zip(&reached).map(|(byte, &reached)| reached && (wanted == b'?' || wanted == byte));
            reached = [false].into_iter().chain(steps).collect();
        }
    }
    reached[text.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_follow_jmx() {
        let matches =
            |pattern| ObjectName::parse(pattern).map(|it| it.matches("Hadoop:service=NameNode,name=RpcPort90"));
        for pattern in ["*:*", "Had*:name=Rpc*,*", "Hadoop:name=RpcPort9?,service=NameNode", "Hadoop:*,name=*o*0"] {
            assert_eq!(matches(pattern), Some(true), "{pattern}");
        }
        for pattern in ["java.lang:*", "Hadoop:service=NameNode", "Hadoop:name=Rpc,*", "Hadoop:type=*,*"] {
            assert_eq!(matches(pattern), Some(false), "{pattern}");
        }
        assert_eq!([matches("Hadoop"), matches("Hadoop:"), matches("Hadoop:name")], [None; 3]);
    }
}
