//! Hadoop's generic options, which every client takes before its own arguments.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{DEFAULT_FS, Error, SECRET_FILE, Settings};

/// `-conf FILE`, `-fs URI` and `-D key=value`. Whatever their order, each of these outranks the ones before it.
/// `--secret-file FILE` is short for a `-D`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GenericOptions {
    pub files: Vec<PathBuf>,
    pub file_system: Option<String>,
    pub definitions: Vec<(String, String)>,
}

impl GenericOptions {
    /// Removes the generic options from the front of `arguments`, up to the first argument that is not one.
    pub fn take(arguments: &mut Vec<OsString>) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut rest = arguments.iter();
        let mut taken = 0;
        while let Some((option, attached)) = rest.next().and_then(|argument| recognize(argument.to_str()?)) {
            let value = attached.map(OsString::from).or_else(|| rest.next().cloned()).unwrap_or_default();
            options.record(option, value)?;
            taken = arguments.len() - rest.len();
        }
        arguments.drain(..taken);
        Ok(options)
    }

    fn record(&mut self, option: &'static str, value: OsString) -> Result<(), Error> {
        let refuse = |form: &str| {
            let expected = if value.is_empty() { form.to_owned() } else { format!("{form}, not {value:?}") };
            Error::Option { option, expected }
        };
        match option {
            "-conf" if value.is_empty() => return Err(refuse("the name of an XML file")),
            "-conf" => self.files.push(value.into()),
            "-fs" => {
                let uri = value.to_str().filter(|uri| !uri.is_empty() && !uri.starts_with('-'));
                self.file_system = Some(uri.ok_or_else(|| refuse("a URI such as hdfs://localhost:9000"))?.to_owned());
            }
            "-secret-file" => {
                let file =
                    value.to_str().filter(|file| !file.is_empty()).ok_or_else(|| refuse("the name of a file"))?;
                self.definitions.push((SECRET_FILE.to_owned(), file.to_owned()));
            }
            _ => {
                let definition = value.to_str().and_then(Self::parse_definition);
                self.definitions.push(definition.ok_or_else(|| refuse("key=value"))?);
            }
        }
        Ok(())
    }

    /// Splits `key=value` at its first equals sign.
    pub fn parse_definition(text: &str) -> Option<(String, String)> {
        let (key, value) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
        Some((key.to_owned(), value.to_owned()))
    }

    /// The settings of `HADOOP_CONF_DIR` with these options laid over them.
    pub fn settings(&self) -> Result<Settings, Error> {
        self.apply(Settings::from_environment()?)
    }

    pub fn apply(&self, mut settings: Settings) -> Result<Settings, Error> {
        for file in &self.files {
            settings.add_file(file)?;
        }
        match self.file_system.as_deref() {
            None => {}
            Some("local") => settings.set(DEFAULT_FS, "file:///"),
            Some(uri) if uri.contains('/') => settings.set(DEFAULT_FS, uri),
            Some(address) => settings.set(DEFAULT_FS, format!("hdfs://{address}")),
        }
        settings.extend(self.definitions.iter().map(|(key, value)| (key, value)));
        Ok(settings)
    }
}

/// The option that `argument` spells, and its value if that is part of the same argument.
fn recognize(argument: &str) -> Option<(&'static str, Option<&str>)> {
    let argument = argument.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(argument);
    if let Some(definition) = argument.strip_prefix("-D") {
        return Some(("-D", Some(definition).filter(|definition| !definition.is_empty())));
    }
    let (name, value) = argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)));
    Some((["-fs", "-conf", "-secret-file"].into_iter().find(|option| *option == name)?, value))
}
