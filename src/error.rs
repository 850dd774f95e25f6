//! The one error type: a cause, a remedy, and where in the pipeline file it lies.

use std::fmt;
use std::path::Path;

use crate::secrets::masked;

/// The result of anything that can fail in tilework.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The command or the pipeline is wrong.
    Usage,
    /// The data, a file or the machine stopped the run.
    Failed,
    /// The run was stopped from outside.
    Stopped,
}

/// A message for the user.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    key: Option<String>,
    excerpt: Option<String>,
}

impl Error {
    fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details { kind, message, help: None, key: None, excerpt: None }))
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message.into())
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message.into())
    }

    pub(crate) fn stopped() -> Self {
        Self::new(ErrorKind::Stopped, "the run was stopped; no output was changed".into())
    }

    /// Whose fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Adds the remedy, unless a closer one is known.
    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help.get_or_insert_with(|| help.into());
        self
    }

    /// Adds the likeliest of `known` as the remedy for a mistyped `word`, or else lists them.
    pub(crate) fn suggest<S: AsRef<str>>(self, word: &str, known: impl IntoIterator<Item = S>) -> Self {
        const LISTED: usize = 30;
        let known: Vec<String> =
            known.into_iter().map(|name| name.as_ref().to_owned()).filter(|name| !name.starts_with('\0')).collect();
        let likeness = |name: &String| strsim::jaro_winkler(&word.to_lowercase(), &name.to_lowercase());
        match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            None => self,
            Some(best) if likeness(best) > 0.8 => self.help(format!("did you mean \"{best}\"?")),
            Some(_) if known.len() > LISTED => self.help(format!("choose from {}, …", known[..LISTED].join(", "))),
            Some(_) => self.help(format!("choose from {}", known.join(", "))),
        }
    }

    /// Names the step's key that is at fault, so that the pipeline can point at its line.
    pub(crate) fn at_key(mut self, key: &str) -> Self {
        self.0.key.get_or_insert_with(|| key.to_owned());
        self
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }

    pub(crate) fn with_excerpt(mut self, excerpt: Option<String>) -> Self {
        self.0.excerpt = self.0.excerpt.or(excerpt);
        self
    }

    /// Puts what was being worked on in front of the cause.
    pub(crate) fn within(mut self, subject: impl fmt::Display) -> Self {
        if self.0.kind != ErrorKind::Stopped && self.0.excerpt.is_none() {
            self.0.message = format!("{subject}: {}", self.0.message);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&masked(&self.0.message))?;
        if let Some(excerpt) = &self.0.excerpt {
            write!(out, "\n{}", masked(excerpt))?;
        }
        match &self.0.help {
            Some(help) => write!(out, "\n  = {}", masked(help)),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}

/// Lets `?` turn a library's error into a failed run.
macro_rules! fails_the_run {
    ($($source:ty),*) => {$(
        impl From<$source> for $crate::error::Error {
            fn from(error: $source) -> Self {
                Self::failed(error.to_string())
            }
        }
    )*};
}

pub(crate) use fails_the_run;

fails_the_run!(std::io::Error, arrow_schema::ArrowError, serde_json::Error, gdal::errors::GdalError);

/// Names the file that an error is about.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Error>> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|error| error.into().within(path.display()))
    }
}
