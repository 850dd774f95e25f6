//! The part of writing that all formats with one layer a file have in common.

use std::path::PathBuf;

use super::dataset::companions;
use super::publication::{self, Staging};
use super::{Dataset, Features, Output, Target, WriteContext};
use crate::error::{Error, Result};

/// A format's own part.
pub trait FileWriter: Send + 'static {
    /// The extensions of all files that belong to a dataset, indexes included: none may be left stale.
    const COMPANIONS: &'static [&'static str];

    fn write(self, job: &FileJob<'_>, features: Features<'_>) -> Result<()>;
}

pub struct FileJob<'a> {
    pub target: &'a Target,
    pub context: WriteContext<'a>,
    staging: &'a Staging,
    companions: &'static [&'static str],
}

impl FileJob<'_> {
    /// Where to write `dataset`, which is the target or lies beside it. Whatever else is written there goes with it.
    pub fn stage(&self, dataset: &Dataset) -> Result<PathBuf> {
        if dataset.path != self.target.dataset.path && self.context.publication.is_input(&dataset.path) {
            return Err(Error::usage(format!("a part of it would replace the input {dataset}"))
                .help("give the output another name"));
        }
        self.staging.replaces(claim(dataset, self.companions, self.target)?);
        Ok(self.staging.path_for(&dataset.path))
    }
}

/// The files that writing `dataset` would replace, if that is permitted.
fn claim(dataset: &Dataset, extensions: &[&str], target: &Target) -> Result<Vec<PathBuf>> {
    let main = dataset.path.exists().then(|| dataset.path.clone());
    let present: Vec<PathBuf> = main.into_iter().chain(companions(&dataset.path, extensions)).collect();
    if let Some(folder) = present.iter().find(|path| path.is_dir()) {
        return Err(Error::failed(format!("{} is a folder", folder.display())));
    }
    present.first().map_or(Ok(()), |first| target.existing.permit(first.display()))?;
    Ok(present)
}

struct FileOutput<W> {
    target: Target,
    writer: W,
}

pub fn file_output<W: FileWriter>(target: Target, writer: W) -> Result<Box<dyn Output>> {
    if target.dataset.layer.is_some() {
        let message = format!("{}: this format has one layer a file", target.dataset);
        return Err(Error::usage(message).help("leave out the # and what follows"));
    }
    publication::recover(&target.dataset.path)?;
    claim(&target.dataset, W::COMPANIONS, &target)?;
    Ok(Box::new(FileOutput { target, writer }))
}

impl<W: FileWriter> Output for FileOutput<W> {
    fn identity(&self) -> (PathBuf, Option<String>) {
        (publication::identity(&self.target.dataset.path), None)
    }

    fn exists(&self) -> bool {
        self.target.dataset.path.exists()
    }

    fn write(self: Box<Self>, features: Features<'_>, context: WriteContext<'_>) -> Result<()> {
        let staging = context.publication.staging(&self.target.dataset.path)?;
        let job = FileJob { target: &self.target, context, staging: &staging, companions: W::COMPANIONS };
        job.stage(&self.target.dataset)?;
        self.writer.write(&job, features).map_err(|error| error.within(&self.target.dataset))
    }
}
