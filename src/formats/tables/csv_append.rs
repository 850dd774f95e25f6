//! `--append` for CSV: the old bytes stay, and new rows follow in the file's own dialect and column order.

use std::fs::{self, OpenOptions};
use std::io::Write;

use super::csv_write::CsvWriter;
use super::layout::{self, Content, Layout};
use super::places::Place;
use crate::error::{Error, Result};
use crate::formats::append::require_same_crs;
use crate::formats::file_output::{FileJob, FileWriter, file_output};
use crate::formats::{Features, Hints, Output, ReadOptions, Source, Target};
use crate::notes::Notes;

const UNITE: &str = "choose attributes with columns = […], or convert both datasets together to a new file";

struct Appender {
    writer: CsvWriter,
    layout: Layout,
    place: Place,
}

pub fn create(target: Target) -> Result<Box<dyn Output>> {
    let (dataset, schema, ours) = (&target.dataset, &target.schema, &target.options.table);
    let mut options = ReadOptions::default();
    (options.table.x, options.table.y) = (ours.x.clone(), ours.y.clone());
    (options.table.delimiter, options.table.decimal) = (ours.delimiter.clone(), ours.decimal.clone());
    let source = Source { dataset, options: &options, hints: &Hints::default(), notes: &Notes::default() };
    let (old, dialect) = super::csv_read::open(&source).map_err(|error| error.within(dataset))?;
    require_same_crs(dataset.to_string(), &old.input.schema, schema, &target.notes)?;

    let mut unplaced: Vec<usize> = (0..schema.fields.len()).collect();
    let mut column = |(at, name): (usize, String)| {
        if old.place == Place::Wkt(at) {
            return (name, Content::Wkt);
        }
        let wanted = if name.is_empty() { format!("field_{}", at + 1) } else { name.clone() };
        let attribute = schema.position(&wanted).filter(|it| unplaced.contains(it));
        unplaced.retain(|it| Some(*it) != attribute);
        (name, attribute.map_or(Content::Nothing, Content::Attribute))
    };
    let layout = Layout { columns: old.header.names.into_iter().enumerate().map(&mut column).collect() };
    if let Some(at) = unplaced.first() {
        return Err(Error::usage(format!("{dataset} has no column for \"{}\"", schema.fields[*at].name)).help(UNITE));
    }
    file_output(target, Appender { writer: CsvWriter { dialect, mark: old.mark }, layout, place: old.place })
}

impl FileWriter for Appender {
    /// The `.prj` and `.csvt` files stay true.
    const COMPANIONS: &'static [&'static str] = &[];

    fn write(mut self, job: &FileJob<'_>, features: Features<'_>) -> Result<()> {
        let (dataset, has_geometry) = (&job.target.dataset, !job.target.schema.geometry.is_none());
        layout::with_carriers(job, features, |carriers, features| {
            match self.place {
                Place::Nowhere if has_geometry && carriers.is_none() => {
                    return Err(Error::usage("it has no column for the geometry").help(UNITE));
                }
                Place::Pair(pair) if has_geometry => {
                    for (axis, at) in pair.into_iter().enumerate() {
                        let (name, content) = &mut self.layout.columns[at];
                        let named = if let Content::Attribute(it) = content { Some(*it) } else { None };
                        let attribute = named.filter(|it| carriers.is_some_and(|pair| pair[axis] == *it));
                        if attribute != named {
                            job.target.notes.say(format!("\"{name}\" is from the geometry, not from the attribute"));
                        }
                        *content = Content::Ordinate { axis, attribute };
                    }
                }
                _ => {}
            }
            let path = job.stage(dataset)?;
            fs::copy(&dataset.path, &path)?;
            let mut file = OpenOptions::new().append(true).open(path)?;
            if !self.writer.dialect.is_ended {
                file.write_all(&self.writer.encoded(self.writer.dialect.line_end.to_vec())?)?;
            }
            self.writer.write_rows(job, &self.layout, features, file)
        })
    }
}
