//! Names of datasets: `folder/file.ext#layer`.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, InFile, Result};
use crate::secrets;

/// A dataset as a step's parameter, before it is known which folder it is relative to.
#[derive(Clone, Deserialize)]
pub struct DatasetName(pub String);

impl JsonSchema for DatasetName {
    fn schema_name() -> Cow<'static, str> {
        "DatasetName".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "format": "dataset" })
    }
}

#[derive(Clone)]
pub struct Dataset {
    /// For a database, its URL with the password masked.
    pub path: PathBuf,
    pub layer: Option<String>,
    url: Option<String>,
}

impl Dataset {
    /// `folder` is only ever a path, whatever characters it has.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::usage("the dataset's name is empty"));
        }
        if secrets::is_url(text) {
            // A password may hold a `#`.
            let host = text.rfind('@').unwrap_or(0);
            let (url, layer) =
                text[host..].find('#').map_or((text, None), |at| (&text[..host + at], Some(&text[host + at + 1..])));
            return Ok(Self {
                path: secrets::masked_url(url).into(),
                layer: layer.map(String::from),
                url: Some(url.into()),
            });
        }
        if secrets::is_mistyped_url(text) && !folder.join(text).exists() {
            return Err(Error::usage("a dataset looks like a database, but is not written as one")
                .help("write it as postgresql://user@host/db#table"));
        }
        let (text, folder) = &relative_to_home(text, folder);
        // A `#` starts the layer only after an extension, so `Lot #5/a.shp` is a path.
        let whole = Self::file(folder.join(text));
        let split = |(at, _): (usize, &str)| Self::file(folder.join(&text[..at])).with_layer(text[at + 1..].into());
        let is_file = |it: &Self| {
            super::format_of(it).is_some() || (super::format_of(&whole).is_none() && !it.extension().is_empty())
        };
        Ok(text.match_indices('#').map(split).find(is_file).filter(|_| !whole.path.exists()).unwrap_or(whole))
    }

    pub(super) fn file(path: PathBuf) -> Self {
        Self { path, layer: None, url: None }
    }

    pub fn with_layer(&self, layer: String) -> Self {
        Self { layer: Some(layer), ..self.clone() }
    }

    /// A database's URL as it was given, without the layer. It may hold a password, so it is for connecting only.
    pub(super) fn url(&self) -> Option<&str> {
        self.url.as_deref()
    }

    /// The datasets that names and patterns stand for, each pattern's in name order; and whether that was one plain name.
    pub fn expand(names: &[DatasetName], folder: &Path) -> Result<(Vec<Self>, bool)> {
        let (mut datasets, mut is_single) = (Vec::new(), names.len() == 1);
        for DatasetName(name) in names {
            let dataset = Self::parse(name, folder)?;
            let (name, folder) = relative_to_home(name, folder);
            let pattern = &name[..name.len() - dataset.layer.as_ref().map_or(0, |layer| layer.len() + 1)];
            if dataset.url.is_some() || !pattern.contains(['*', '?', '[']) || dataset.path.exists() {
                datasets.push(dataset);
                continue;
            }
            let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
            // `*.shp` is meant to find `ROADS.SHP`, and not the `._roads.shp` that macOS leaves.
            let options =
                glob::MatchOptions { case_sensitive: false, require_literal_leading_dot: true, ..Default::default() };
            let found = glob::glob_with(&pattern.to_string_lossy(), options);
            let found = found.map_err(|error| Error::usage(format!("{name} is not a valid pattern: {}", error.msg)))?;
            let paths = found.collect::<Result<Vec<_>, _>>().map_err(|error| Error::failed(error.to_string()))?;
            if paths.is_empty() {
                return Err(Error::failed(format!("no file matches {}", dataset.path.display())));
            }
            datasets.extend(paths.into_iter().map(|path| Self { path, ..dataset.clone() }));
            is_single = false;
        }
        if datasets.is_empty() { Err(Error::usage("the list of datasets is empty")) } else { Ok((datasets, is_single)) }
    }

    /// The same for every spelling of one file.
    pub fn identity(&self) -> PathBuf {
        super::publication::identity(&self.path)
    }

    /// In lower case, without the dot.
    pub fn extension(&self) -> String {
        self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    /// The file's name without its extension.
    pub fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// `a.shp` as `a_suffix.shp`.
    pub fn with_stem_suffix(&self, suffix: &str) -> Self {
        let extension = self.path.extension().unwrap_or_default().to_string_lossy();
        Self::file(self.path.with_file_name(format!("{}_{suffix}.{extension}", self.stem())))
    }

    pub(super) fn must_exist(&self) -> Result<()> {
        if self.url.is_some() {
            return Ok(());
        }
        super::publication::recover(&self.path)?;
        if self.path.try_exists().in_file(&self.path)? {
            return Ok(());
        }
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let entries = folder_of(&self.path).read_dir().into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        let alike = names.filter(|other| strsim::damerau_levenshtein(&other.to_lowercase(), &name.to_lowercase()) <= 2);
        let readable = alike.filter(|other| super::format_of(&Self::file(other.into())).is_some());
        Err(Error::failed(format!("{} does not exist", self.path.display())).suggest(&name, readable))
    }

    /// Which of `layers` is meant: the one named, in any letter case, or else the only one.
    pub fn choose_layer(&self, layers: &[String]) -> Result<usize> {
        let Some(name) = &self.layer else {
            return match layers {
                [] => Err(Error::failed("it has no layers")),
                [_] => Ok(0),
                [first, ..] => Err(Error::usage(format!("it has {} layers: {}", layers.len(), layers.join(", ")))
                    .help(format!("name one, as in '{self}#{first}'"))),
            };
        };
        let loosely = || layers.iter().position(|layer| layer.to_lowercase() == name.to_lowercase());
        let unknown = || Error::usage(format!("there is no layer \"{name}\"")).suggest(name, layers);
        layers.iter().position(|layer| layer == name).or_else(loosely).ok_or_else(unknown)
    }
}

impl fmt::Display for Dataset {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.path.display())?;
        self.layer.iter().try_for_each(|layer| write!(out, "#{layer}"))
    }
}

/// No shell expands a `~/` that is quoted or in a pipeline file.
fn relative_to_home<'a>(text: &'a str, folder: &Path) -> (&'a str, PathBuf) {
    text.strip_prefix("~/").zip(std::env::home_dir()).unwrap_or((text, folder.to_owned()))
}

/// The folder that holds `path`, in a form that can be opened.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The files beside `path` that have its stem and one of `extensions`, in lower, upper or title case.
pub fn companions(path: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let spellings = |it: &&str| [it.to_string(), it.to_uppercase(), it[..1].to_uppercase() + &it[1..]];
    extensions.iter().flat_map(spellings).map(|it| path.with_extension(it)).filter(|it| it.exists()).collect()
}
