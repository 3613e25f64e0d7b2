//! Compiles `proto/*.proto`, and makes each request message of a service an `rpc::Method`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut files = fs::read_dir("proto")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["proto"])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    prost_build::Config::new()
        .include_file("proto.rs")
        .service_generator(Box::new(Methods))
        .compile_fds(descriptors)?;
    Ok(())
}

struct Methods;

impl prost_build::ServiceGenerator for Methods {
    fn generate(&mut self, service: prost_build::Service, code: &mut String) {
        let protocol = (service.comments.leading.iter())
            .find_map(|line| line.trim().strip_prefix("protocol: "))
            .unwrap_or_else(|| panic!("service {} needs a `// protocol: NAME` comment", service.name));
        for prost_build::Method { proto_name, input_type, output_type, .. } in &service.methods {
            *code += &format!(
                "impl crate::rpc::Method for {input_type} {{
                    const PROTOCOL: &'static str = {protocol:?};
                    const NAME: &'static str = {proto_name:?};
                    type Response = {output_type};
                }}\n"
            );
        }
    }
}
