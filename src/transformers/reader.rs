use std::sync::Arc;

use arrow_array::StringArray;
use arrow_schema::DataType;
use schemars::JsonSchema;
use serde::Deserialize;

use super::reprojector::{reprojected, towards};
use super::transformer::{Deferred, Emitted, Plan, PlanContext, Transformer, Work};
use crate::error::{Error, Result};
use crate::feature::{Batch, Conform, Crs, DatumShift, Expression, Faults, Field, Reprojection, Schema, Sql, unite};
use crate::formats::{self, Dataset, DatasetName, Hints, Input, ReadOptions, Source};
use crate::geometry::Bounds;
use crate::notes::Notes;

/// Reads a dataset, or several as one stream with their fields united by name.
///
/// A feature with a value that cannot be read, or a place that cannot be reprojected, is rejected.
#[derive(Deserialize, JsonSchema)]
pub struct Reader {
    /// What to read, such as "roads.shp", "city.gdb#parcels" or "sheets/*.shp".
    dataset: Vec<DatasetName>,
    /// Read only the features for which this is true.
    r#where: Option<Sql>,
    /// Read only the features whose box meets this one: west, south, east, north, in the dataset's own system.
    bbox: Option<Vec<f64>>,
    /// Keep only these attributes, in this order.
    columns: Option<Vec<String>>,
    /// The attribute for each feature's file name, without its extension. Default: "_file" for a pattern or a list; "" for none.
    file_attribute: Option<String>,
    #[serde(flatten)]
    options: ReadOptions,
    /// Reproject to this coordinate system, each file from its own.
    to_crs: Option<String>,
    #[serde(flatten)]
    shift: DatumShift,
    #[serde(skip)]
    hints: Hints,
}

/// One of the datasets.
struct Member {
    dataset: Dataset,
    fields: Vec<Field>,
    conform: Conform,
    reprojection: Option<Reprojection>,
}

/// What is done to the features of every dataset.
struct Refinement {
    adds_file: bool,
    filter: Option<Expression>,
    bbox: Option<Bounds>,
    columns: Vec<usize>,
    notes: Notes,
}

impl Transformer for Reader {
    const NAME: &'static str = "Reader";
    const INPUTS: &'static [&'static str] = &[];
    const OUTPUTS: &'static [&'static str] = &["output"];
    const EXAMPLE: &'static str = "dataset = \"addresses.shp\"\nwhere = \"STREET LIKE 'Main%'\"";

    fn plan(mut self, context: &PlanContext<'_>) -> Result<Plan> {
        let filter = self.r#where.as_ref().map(|sql| sql.parse(context.parameters)).transpose();
        self.hints = Hints { filter: filter.map_err(|error| error.at_key("where"))?, bbox: self.bbox()? };
        let notes = context.notes.clone();
        let (datasets, is_single) =
            Dataset::expand(&self.dataset, context.folder).map_err(|it| it.at_key("dataset"))?;
        // Only the first stays open, since there may be more files than can be.
        let first = self.open(&datasets[0], &notes)?;
        let others = datasets[1..].iter().map(|dataset| Ok(self.open(dataset, &Notes::default())?.schema));
        let schemas: Vec<Schema> = std::iter::once(Ok(first.schema.clone())).chain(others).collect::<Result<_>>()?;
        let (mut schema, conforms) = unite(&schemas.iter().collect::<Vec<_>>(), &notes);
        let reprojections = self.reprojections(&datasets, &schemas, &mut schema, &notes)?;

        let file_attribute = match &self.file_attribute {
            Some(name) => Some(name.clone()).filter(|name| !name.is_empty()),
            None => (!is_single).then(|| schema.free_name("_file")),
        };
        if let Some(name) = &file_attribute {
            if self.file_attribute.is_none() && name != "_file" {
                notes.say(format!("the data has a \"_file\" already, so the file's name is in \"{name}\""));
            }
            schema.add(Field::new(name, DataType::Utf8), "file_attribute")?;
        }
        let filter = self.r#where.as_ref().map(|sql| Expression::test(sql, context.parameters, &schema));
        let filter = filter.transpose().map_err(|error| error.at_key("where"))?;
        let columns: Vec<usize> = match &self.columns {
            Some(names) => {
                let named = schema.find_all(names).map_err(|error| error.at_key("columns"))?;
                named.into_iter().chain(schema.fields.iter().position(Field::is_style)).collect()
            }
            None => (0..schema.fields.len()).collect(),
        };
        schema.fields = columns.iter().map(|at| schema.fields[*at].clone()).collect();

        let identities = datasets.iter().map(Dataset::identity).collect();
        let label = match &datasets[..] {
            [only] => only.to_string(),
            all => format!("{} files, {} to {}", all.len(), all[0], all[all.len() - 1]),
        };
        let refinement =
            Arc::new(Refinement { adds_file: file_attribute.is_some(), filter, bbox: self.hints.bbox, columns, notes });
        let parts = datasets.into_iter().zip(schemas).zip(conforms).zip(reprojections);
        let members = parts.map(|(((dataset, schema), conform), reprojection)| {
            Arc::new(Member { dataset, fields: schema.fields, conform, reprojection })
        });
        let mut first = Some(first);
        let work = members.flat_map(move |member| -> Box<dyn Iterator<Item = Result<Deferred>> + Send> {
            match first.take().map_or_else(|| self.reopen(&member, &refinement.notes), Ok) {
                Ok(input) => Box::new(refinement.clone().of(member, input)),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        });
        let rejected = Some(schema.rejected());
        Ok(Plan {
            outputs: vec![Ok(schema)],
            rejected,
            dataset: Some(label),
            work: Work::Source(Box::new(work), identities),
        })
    }
}

impl Reader {
    fn bbox(&self) -> Result<Option<Bounds>> {
        match self.bbox.as_deref() {
            None => Ok(None),
            Some(&[west, south, east, north]) if west <= east && south <= north => {
                Ok(Some(Bounds { min: [west, south], max: [east, north] }))
            }
            Some(_) => Err(Error::usage("bbox must be west, south, east, north, in that order").at_key("bbox")),
        }
    }

    fn open(&self, dataset: &Dataset, notes: &Notes) -> Result<Input> {
        formats::open(&Source { dataset, options: &self.options, hints: &self.hints, notes })
            .map_err(|error| error.at_key("dataset"))
    }

    fn reopen(&self, member: &Member, notes: &Notes) -> Result<Input> {
        let changed = || Error::failed(format!("{} changed while the run was under way", member.dataset));
        Some(self.open(&member.dataset, notes)?)
            .filter(|input| input.schema.fields == member.fields)
            .ok_or_else(changed)
    }

    /// What brings each dataset into the stream's coordinate system.
    fn reprojections(
        &self,
        datasets: &[Dataset],
        schemas: &[Schema],
        united: &mut Schema,
        notes: &Notes,
    ) -> Result<Vec<Option<Reprojection>>> {
        let Some(target) = &self.to_crs else {
            let names = datasets.iter().map(ToString::to_string);
            crate::feature::require_one_crs(names.zip(schemas), notes)
                .map_err(|error| error.help("reproject them to one with to_crs = \"EPSG:…\" (flag: --to-crs)"))?;
            return Ok(vec![None; schemas.len()]);
        };
        let target = Crs::parse(target).map_err(|error| error.at_key("to_crs"))?;
        let mut known: Vec<(Option<&Crs>, Option<Reprojection>)> = Vec::new();
        let mut each = Vec::new();
        for (dataset, schema) in datasets.iter().zip(schemas) {
            let at = known.iter().position(|(crs, _)| *crs == schema.crs.as_ref()).unwrap_or(known.len());
            if at == known.len() {
                let way =
                    towards(schema, &target, &self.shift, notes).map_err(|it| it.within(dataset).at_key("to_crs"))?;
                known.push((schema.crs.as_ref(), way));
            }
            each.push(known[at].1.clone());
        }
        (united.crs, united.extent) = (Some(target), None);
        Ok(each)
    }
}

impl Refinement {
    fn of(self: Arc<Self>, member: Arc<Member>, input: Input) -> impl Iterator<Item = Result<Deferred>> {
        input.chunks.map(move |chunk| {
            let (chunk, refinement, member) = (chunk?, self.clone(), member.clone());
            Ok(Box::new(move || refinement.apply(&member, chunk()?)) as Deferred)
        })
    }

    fn apply(&self, member: &Member, (batch, faults): (Batch, Faults)) -> Result<Emitted> {
        let mut batch = member.conform.apply(&batch)?;
        if self.adds_file {
            batch.columns.push(Arc::new(StringArray::new_repeated(member.dataset.stem(), batch.len())));
        }
        let (read, mut faults) = (batch.len(), faults);
        if self.filter.is_some() || self.bbox.is_some() {
            let passes = self.filter.as_ref().map(|filter| filter.passes(&batch)).transpose()?;
            let is_wanted = |row: usize| {
                passes.as_ref().is_none_or(|passes| passes.value(row))
                    && self.bbox.is_none_or(|bbox| bbox.intersects(&batch.geometry.get(row).bounds()))
            };
            // A feature that could not be read cannot be said to fail the test.
            let kept: Vec<u32> =
                (0..read).filter(|row| is_wanted(*row) || faults.has(*row)).map(|it| it as u32).collect();
            (batch, faults) = (batch.take(&kept)?, faults.among(&kept));
        }
        let filtered = read - batch.len();
        let emitted = reprojected(batch.project(&self.columns), member.reprojection.as_ref(), faults, &self.notes)?;
        Ok(Emitted { filtered, ..emitted })
    }
}
