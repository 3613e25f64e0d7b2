//! The table of calls in docs/compatibility.md, against Hadoop's list of calls and a running Howdah's answers.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use howdah_integration::{Cluster, Site, superuser};
use howdah_wire::{
    Kind,
    proto::{hdfs::CreateRequest, rpc::ReplyHeader},
    rpc::Method,
};
use prost::{Message, encoding};
use prost_types::field_descriptor_proto::{Label, Type};

use crate::{
    raw,
    schema::{Schema, hadoops_schema, our_schema},
};

const PAGE: &str = include_str!("../../../docs/compatibility.md");
const REPLY_TIME_LIMIT: Duration = Duration::from_secs(60);

#[test]
fn the_table_has_every_call_and_says_how_it_is_answered() {
    let (cluster, hadoop, ours) = (Cluster::start(), hadoops_schema(), our_schema());
    let about_absent_features = &ours.services[".hdfs.AbsentFeatureCalls"].method;
    let mut documented = documented_states();
    let mut faults = Vec::new();
    for method in &hadoop.services[".hadoop.hdfs.ClientNamenodeProtocol"].method {
        let reply = ask(&cluster, method.name(), &least_message(&hadoop, method.input_type()));
        let threw = |kind: Kind| reply.exception_class() == kind.class();
        assert!(!threw(Kind::RpcServer), "{} was not understood: {reply:?}", method.name());
        let state = if threw(Kind::Unsupported) || threw(Kind::NoSuchMethod) {
            "Refused"
        } else if threw(Kind::Snapshot) || about_absent_features.iter().any(|absent| absent.name == method.name) {
            "None"
        } else {
            "Works"
        };
        if documented.remove(method.name()) != Some(state) {
            faults.push(format!("{} belongs under {state}: {reply:?}", method.name()));
        }
    }
    faults.extend(documented.keys().map(|name| format!("Hadoop has no call {name}")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// By call, from rows such as ``| Topic | Works | `create`, `append` | Notes |``.
fn documented_states() -> BTreeMap<&'static str, &'static str> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with("ClientProtocol")).unwrap();
    let mut states = BTreeMap::new();
    for row in section.lines().filter(|line| line.starts_with("| ")) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        for name in cells[3].split('`').skip(1).step_by(2) {
            assert_eq!(states.insert(name, cells[2]), None, "{name} is listed twice");
        }
    }
    states
}

/// Only the required fields: a path in each string, and the first value of everything else.
fn least_message(schema: &Schema, name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in schema.messages[name].field.iter().filter(|field| field.label() == Label::Required) {
        let number = field.number().cast_unsigned();
        match field.r#type() {
            Type::String | Type::Bytes => encoding::string::encode(number, &"/tmp".to_owned(), &mut bytes),
            Type::Message => encoding::bytes::encode(number, &least_message(schema, field.type_name()), &mut bytes),
            Type::Enum => {
                encoding::int32::encode(number, &schema.enums[field.type_name()].value[0].number(), &mut bytes)
            }
            _ => encoding::uint64::encode(number, &0, &mut bytes),
        }
    }
    bytes
}

fn ask(cluster: &Cluster, method: &str, request: &[u8]) -> ReplyHeader {
    let mut body = Vec::new();
    prost::encode_length_delimiter(request.len(), &mut body).unwrap();
    body.extend(request);
    let mut stream = TcpStream::connect(cluster.address()).unwrap();
    stream.set_read_timeout(Some(REPLY_TIME_LIMIT)).unwrap();
    let call = raw::call_by_name(CreateRequest::PROTOCOL, method, &body);
    stream.write_all(&[raw::opening(&superuser()), call].concat()).unwrap();
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut reply).unwrap();
    ReplyHeader::decode_length_delimited(&reply[..]).unwrap()
}
