//! Finds what an unfamiliar driver changed, by reading what it wrote.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use arrow_array::ArrayRef;

use super::layer::Plan;
use super::read;
use crate::error::{Error, Result};
use crate::feature::{Batch, as_text, type_name};
use crate::formats::{Hints, ReadOptions, Source};
use crate::geometry::Geometries;
use crate::notes::{Notes, counted};

/// Stands for a sequence of values.
#[derive(Clone, Copy, Default, PartialEq)]
struct Digest {
    in_any_order: u64,
    in_order: u64,
}

impl Digest {
    fn add(&mut self, value: impl Hash) {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        self.in_any_order = self.in_any_order.wrapping_add(hasher.finish());
        self.in_order = self.in_order.wrapping_mul(31).wrapping_add(hasher.finish());
    }
}

#[derive(Default)]
struct Contents {
    features: u64,
    with_geometry: usize,
    columns: Vec<Digest>,
    /// x and y, Z, M.
    ordinates: [Digest; 3],
}

impl Contents {
    fn add(&mut self, columns: &[ArrayRef], geometries: &Geometries) -> Result<()> {
        self.features += geometries.len() as u64;
        self.with_geometry += geometries.iter().filter(|it| !it.is_empty()).count();
        self.columns.resize(columns.len(), Digest::default());
        for (digest, column) in self.columns.iter_mut().zip(columns) {
            as_text(column)?.iter().for_each(|text| digest.add(text));
        }
        for path in geometries.iter().flat_map(|geometry| geometry.paths()) {
            for (digest, values) in self.ordinates.iter_mut().zip([Some(path.xy.as_flattened()), path.z, path.m]) {
                values.unwrap_or_default().iter().for_each(|value| digest.add(value.to_bits()));
            }
        }
        Ok(())
    }
}

pub fn compare(plan: &Plan<'_>, driver: &str, path: &Path) -> Result<()> {
    let (notes, mut dataset) = (&plan.target.notes, plan.target.dataset.clone());
    dataset.path = path.to_owned();
    if !path.exists() {
        return Err(Error::failed(format!("GDAL's {driver} driver wrote no file of that name"))
            .help("give it the format's extension"));
    }
    let options = ReadOptions { format: Some(driver.to_owned()), ..ReadOptions::default() };
    let source = Source { dataset: &dataset, options: &options, hints: &Hints::default(), notes: &Notes::default() };
    // Some drivers deal features out to layers of their own, of which the likest in size is compared.
    let mut found = Vec::new();
    for layer in read::layers(&source).unwrap_or_default() {
        let (input, mut contents) =
            (read::open(&Source { dataset: &dataset.with_layer(layer), ..source })?, Contents::default());
        for chunk in input.chunks {
            let Batch { columns, geometry } = chunk?()?.0;
            contents.add(&columns, &geometry)?;
        }
        found.push((input.schema, contents));
    }
    let mut ours = Contents::default();
    for batch in plan.spool.features() {
        let batch = batch?;
        let convert = |(field, at): (&crate::feature::Field, &usize)| {
            super::fields::convert(&batch.columns[*at], &field.data_type)
        };
        ours.add(&plan.fields.iter().zip(&plan.sources).map(convert).collect::<Result<Vec<_>>>()?, &batch.geometry)?;
    }
    let Some((schema, theirs)) = found.iter().min_by_key(|(_, it)| it.features.abs_diff(ours.features)) else {
        notes.say(format!("GDAL cannot read this {driver} file back, so what the format changed is unknown"));
        return Ok(());
    };

    let lost = |what: String| match plan.target.options.truncate {
        true => {
            notes.say(what);
            Ok(())
        }
        false => Err(Error::failed(what)
            .help("write another format, or accept the loss with truncate = true (flag: --truncate)")),
    };
    let count = format!("{driver} gives back {} of {}", counted(theirs.features, "feature"), ours.features);
    if theirs.features < ours.features {
        lost(count)?;
    } else if theirs.features > ours.features {
        notes.say(count);
    } else if theirs.with_geometry < ours.with_geometry {
        lost(format!(
            "{driver} drops the geometry of {}",
            counted((ours.with_geometry - theirs.with_geometry) as u64, "feature")
        ))?;
    }
    for (field, digest) in plan.fields.iter().zip(&ours.columns) {
        let (name, Some(at)) = (&field.name, schema.position(&field.name)) else {
            lost(format!("{driver} does not keep the field \"{}\"", field.name))?;
            continue;
        };
        let [was, is] = [field, &schema.fields[at]].map(|it| type_name(&it.data_type));
        if was != is {
            notes.say(format!("\"{name}\" ({was}) reads back as {is}"));
        }
        match theirs.columns.get(at).filter(|it| it.in_any_order == digest.in_any_order) {
            None => notes.say(format!("values of \"{name}\" read back changed")),
            Some(same) if same != digest => notes.say("the features read back in another order"),
            Some(_) => {}
        }
    }
    let kept = [true, plan.dimensions.z, plan.dimensions.m];
    for (at, noun) in ["coordinates", "Z values", "M values"].into_iter().enumerate().filter(|(at, _)| kept[*at]) {
        if ours.ordinates[at].in_any_order != theirs.ordinates[at].in_any_order {
            let how =
                if theirs.ordinates[at] == Digest::default() { "are dropped" } else { "read back rounded or moved" };
            notes.say(format!("{noun} {how}"));
        }
    }
    if let Some(crs) =
        plan.crs.as_ref().filter(|crs| !schema.crs.as_ref().is_some_and(|it| it.same_as(crs).unwrap_or(false)))
    {
        notes.say(format!("{crs} reads back as {}", schema.crs_name()));
    }
    Ok(())
}
