//! `--append` for formats that are written whole: the old features are read, and written again before the new.

use super::output::adapted;
use super::{Existing, Hints, Output, ReadOptions, Source, Target, Writing};
use crate::error::{Error, Result};
use crate::feature::{Field, Schema, require_one_crs, unite};
use crate::notes::Notes;

pub enum Append {
    /// The format's `create` deals with [`Existing::Append`].
    Itself,
    /// Gives the names that the format would store these fields under.
    ByRewriting(fn(&[Field]) -> Vec<String>),
}

pub fn same_names(fields: &[Field]) -> Vec<String> {
    fields.iter().map(|field| field.name.clone()).collect()
}

/// Fails unless the new data is in the system of `layer`, which has the schema `old`.
pub fn require_same_crs(layer: String, old: &Schema, new: &Schema, notes: &Notes) -> Result<()> {
    let both = [(layer, old), ("the new data".to_owned(), new)];
    require_one_crs(both.into_iter(), notes).map_err(|error| error.help("reproject the new data with --to-crs"))
}

pub fn create(writing: &Writing, mut target: Target) -> Result<Box<dyn Output>> {
    let (Append::ByRewriting(stored_names), Existing::Append) = (&writing.append, target.existing) else {
        return (writing.create)(target);
    };
    super::publication::recover(&target.dataset.path)?;
    if !target.dataset.path.exists() {
        return (writing.create)(Target { existing: Existing::Refuse, ..target });
    }
    let options = ReadOptions { format: target.options.format.clone(), ..ReadOptions::default() };
    let source =
        Source { dataset: &target.dataset, options: &options, hints: &Hints::default(), notes: &Notes::default() };
    let (old, notes) = (super::open(&source)?, &target.notes);
    for (name, field) in stored_names(&target.schema.fields).into_iter().zip(&mut target.schema.fields) {
        if old.schema.position(&name).is_none() && !field.is_style() {
            notes.say(format!("\"{name}\" is a new field, and null in the features that were there"));
        }
        if name != field.name {
            notes.say(format!("\"{}\" is now \"{name}\"", field.name));
        }
        field.name = name;
    }
    require_same_crs(target.dataset.to_string(), &old.schema, &target.schema, notes)?;
    let (ours, theirs) = (old.schema.geometry, target.schema.geometry);
    if !ours.is_none()
        && !theirs.is_none()
        && !ours.is_mixed()
        && !theirs.is_mixed()
        && !ours.families().eq(theirs.families())
    {
        return Err(Error::usage(format!("{} holds {ours}, and the new data {theirs}", target.dataset)));
    }
    let (mut schema, mut conforms) = unite(&[&old.schema, &target.schema], notes);
    for (field, declared) in schema.fields.iter_mut().zip(&old.schema.fields) {
        field.width = field.width.or(declared.width.filter(|_| field.data_type == declared.data_type));
    }
    let (of_new, of_old) = conforms.pop().zip(conforms.pop()).expect("two were united");
    let output = (writing.create)(Target { schema, existing: Existing::Overwrite, ..target })?;
    let earlier = old.chunks.map(move |chunk| match chunk?()? {
        (batch, faults) if faults.is_empty() => of_old.apply(&batch),
        _ => Err(Error::failed("it has values that cannot be read, so appending would lose them")
            .help("convert it with --rejects to see them")),
    });
    Ok(adapted(output, move |new| Box::new(earlier.chain(new.map(move |batch| of_new.apply(&batch?))))))
}
