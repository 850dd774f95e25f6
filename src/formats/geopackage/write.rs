//! Adds, replaces or extends one layer, and leaves the rest of the file as it is.

use std::path::PathBuf;

use arrow_schema::DataType;
use rusqlite::{Connection, params};

use super::database::{Snapshot, has_table, quoted};
use super::layer::Layer;
use super::rtree::{self, Entries};
use super::{append, create, encode, staged};
use crate::error::{Error, InFile, Result};
use crate::feature::{Batch, as_text, positioned};
use crate::formats::{Existing, Features, Output, Spool, Target, WriteContext, publication};
use crate::geometry::Kind;

struct LayerOutput {
    target: Target,
    name: String,
    exists: bool,
}

/// A table that is ready for the new rows.
pub struct Table {
    /// Its columns are those of the incoming fields, in their order.
    pub layer: Layer,
    pub first_id: i64,
    /// To create once the rows are in.
    pub triggers: Vec<String>,
}

/// The features to write, and what a table must know of them to declare its types truly.
pub struct Incoming {
    pub spool: Spool,
    pub rows: usize,
    /// For each field that may go to a column with a width, the characters in its longest value.
    pub longest: Vec<usize>,
    /// As in `GeometryColumn`, if there is any geometry.
    pub ordinates: Option<[u8; 2]>,
}

pub fn create(mut target: Target) -> Result<Box<dyn Output>> {
    let dataset = &mut target.dataset;
    let name = dataset.layer.clone().unwrap_or_else(|| dataset.stem());
    let is_reserved = ["gpkg_", "gpkgext_", "rtree_", "sqlite_"].iter().any(|it| name.to_lowercase().starts_with(it));
    if is_reserved || name.is_empty() || name.contains('\0') {
        return Err(Error::usage(format!("{dataset}: a GeoPackage does not allow a layer to be named \"{name}\""))
            .help(format!("name another, as in '{}#features'", dataset.path.display())));
    }
    // The layer belongs in the file that a link points to, and not in a copy that takes the link's place.
    if dataset.path.is_symlink() {
        dataset.path = dataset.path.canonicalize().in_file(&dataset.path)?;
    }
    publication::recover(&dataset.path)?;
    let mut output = LayerOutput { target, name, exists: false };
    let dataset = &output.target.dataset;
    if staged::has_content(&dataset.path) {
        if output.target.existing == Existing::Append && dataset.layer.is_none() {
            let names = Snapshot::open(&dataset.path)
                .and_then(|it| super::layer::names(&it.connection))
                .in_file(&dataset.path)?;
            if !names.is_empty() && !names.iter().any(|name| name.eq_ignore_ascii_case(&output.name)) {
                output.name = names[dataset.choose_layer(&names).in_file(&dataset.path)?].clone();
            }
        }
        let old = Snapshot::open(&dataset.path).and_then(|snapshot| output.claim(&snapshot.connection));
        output.exists = old.map_err(|error| error.within(dataset))?.is_some();
    }
    Ok(Box::new(output))
}

impl Output for LayerOutput {
    fn identity(&self) -> (PathBuf, Option<String>) {
        (publication::identity(&self.target.dataset.path), Some(self.name.to_ascii_lowercase()))
    }

    fn exists(&self) -> bool {
        self.exists
    }

    fn write(self: Box<Self>, features: Features<'_>, context: WriteContext<'_>) -> Result<()> {
        let incoming = Incoming::new(features, &self.target, context)?;
        self.store(&incoming, context).map_err(|error| error.within(&self.target.dataset))
    }
}

impl LayerOutput {
    /// The layer of our name, if there is one and we may change it.
    fn claim(&self, connection: &Connection) -> Result<Option<Layer>> {
        let Some(layer) = Layer::find(connection, &self.name)? else { return Ok(None) };
        self.target.existing.permit(format!("the layer \"{}\"", layer.name))?;
        match self.target.existing {
            Existing::Append => append::check(connection, &layer, &self.target)?,
            _ => create::check_removal(connection, &layer)?,
        }
        Ok(Some(layer))
    }

    fn store(&self, incoming: &Incoming, context: WriteContext<'_>) -> Result<()> {
        let target = &self.target;
        let connection = staged::begin(&target.dataset.path, incoming.rows, context.publication)?;
        let table = match self.claim(&connection)? {
            Some(old) if target.existing == Existing::Append => append::table(&connection, old, target, incoming)?,
            old => {
                old.map_or(Ok(()), |old| create::remove(&connection, &old))?;
                create::table(&connection, &self.name, target, incoming)?
            }
        };
        let layer = &table.layer;
        let geometry = layer.geometry.as_ref().map(|column| &column.name);
        let columns = layer.key.iter().chain(geometry).chain(layer.columns.iter().map(|column| &column.name));
        let into = format!("{} ({})", quoted(&layer.name), columns.map(|it| quoted(it)).collect::<Vec<_>>().join(","));
        let index = geometry.map(|column| rtree::name(&layer.name, column));
        let index = if index.as_ref().map_or(Ok(false), |it| has_table(&connection, it))? { index } else { None };
        let mut entries = index.as_ref().map_or(Ok(Entries::default()), |index| Entries::read(&connection, index))?;
        context.threads.map_in_order(
            positioned(incoming.spool.features()),
            |(earlier, batch)| encode::rows(&batch, earlier, &table, target),
            |(cells, boxes)| {
                entries.boxes.extend(boxes);
                cells.insert(&connection, &into)
            },
        )?;
        if let Some(index) = &index {
            entries.ids.extend((table.first_id..).take(incoming.rows));
            entries.store(&connection, index, context.threads)?;
        }
        table.triggers.iter().try_for_each(|sql| connection.execute_batch(sql))?;
        update_contents(&connection, &table, incoming)?;
        connection.execute_batch("COMMIT")?;
        Ok(connection.close().map_err(|(_, error)| error)?)
    }
}

fn update_contents(connection: &Connection, table: &Table, incoming: &Incoming) -> Result<()> {
    let (name, new) = (&table.layer.name, incoming.spool.extent);
    // An extent that was unknown stays so.
    let extent = if table.first_id == 1 { Some(new) } else { table.layer.extent(connection).map(|old| old.union(new)) };
    let [west, south, east, north] = [0, 1, 2, 3].map(|at| extent.filter(|it| !it.is_empty()).map(|it| it.edges()[at]));
    let sql = "UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ?,
        last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ? COLLATE NOCASE";
    connection.execute(sql, params![west, south, east, north, name])?;
    if has_table(connection, "gpkg_ogr_contents")? {
        let sql = "UPDATE gpkg_ogr_contents SET feature_count = feature_count + ? WHERE table_name = ? COLLATE NOCASE";
        connection.execute(sql, params![incoming.rows, name])?;
    }
    Ok(())
}

impl Incoming {
    fn new(features: Features<'_>, target: &Target, context: WriteContext<'_>) -> Result<Self> {
        let fields = &target.schema.fields;
        let (mut rows, mut longest, mut ordinates) = (0, vec![0; fields.len()], None);
        let measure = |batch: Result<Batch>| {
            let batch = batch?;
            rows += batch.len();
            for ((column, field), longest) in batch.columns.iter().zip(fields).zip(&mut longest) {
                if field.data_type == DataType::Utf8 || target.existing == Existing::Append {
                    // No text has more characters than bytes.
                    let longer =
                        |most: usize, text: &str| if text.len() > most { most.max(text.chars().count()) } else { most };
                    *longest = as_text(column)?.iter().flatten().fold(*longest, longer);
                }
            }
            for geometry in batch.geometry.iter().filter(|geometry| geometry.kind() != Kind::Null) {
                let has = [geometry.dimensions().z, geometry.dimensions().m].map(u8::from);
                let seen = ordinates.unwrap_or(has);
                ordinates = Some([0, 1].map(|at| if seen[at] == has[at] { has[at] } else { 2 }));
            }
            Ok(batch)
        };
        let spool = Spool::new(Box::new(features.map(measure)), context.scratch)?;
        Ok(Self { spool, rows, longest, ordinates })
    }
}
