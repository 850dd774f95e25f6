//! Reads a table or a view in the order of its feature ids.

use std::sync::{Arc, mpsc};

use super::cells::Cells;
use super::database::{Snapshot, damaged, quoted};
use super::decode::decode;
use super::layer::{self, Layer};
use super::survey;
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS};
use crate::formats::input::{Chunk, Input, Source};
use crate::threads::without_panic;

pub fn layers(source: &Source<'_>) -> Result<Vec<String>> {
    layer::names(&Snapshot::open(&source.dataset.path)?.connection)
}

pub fn open(source: &Source<'_>) -> Result<Input> {
    let snapshot = Snapshot::open(&source.dataset.path)?;
    let connection = &snapshot.connection;
    // A table that the contents do not list can still be asked for.
    let layer = match source.dataset.layer.as_ref().map_or(Ok(None), |name| Layer::find(connection, name))? {
        Some(layer) => layer,
        None => {
            let names = layer::names(connection)?;
            Layer::find(connection, &names[source.dataset.choose_layer(&names)?])?.ok_or_else(damaged)?
        }
    };
    let schema = survey::schema(connection, &layer, source.notes)?;
    let (fields, notes, mut read) = (Arc::new(schema.fields.clone()), source.notes.clone(), 0);
    let chunks = std::iter::once_with(|| in_background(snapshot, layer)).flatten().map(move |cells| {
        let (cells, fields, notes, earlier) = (cells?, fields.clone(), notes.clone(), read);
        read += cells.rows();
        Ok(Box::new(move || decode(&cells, &fields, earlier, &notes)) as Chunk)
    });
    Ok(Input { schema, chunks: Box::new(chunks) })
}

/// A running query borrows its connection, so the two live on a thread's stack.
fn in_background(snapshot: Snapshot, layer: Layer) -> mpsc::Receiver<Result<Cells>> {
    let (sender, receiver) = mpsc::sync_channel(0);
    std::thread::spawn(move || {
        let send = |cells| sender.send(Ok(cells)).map_err(|_| Error::stopped());
        if let Err(error) = without_panic(|| scan(&snapshot, &layer, send)).and_then(|()| snapshot.close()) {
            sender.send(Err(error)).ok();
        }
    });
    receiver
}

fn scan(snapshot: &Snapshot, layer: &Layer, send: impl Fn(Cells) -> Result<()>) -> Result<()> {
    let or_null = |name: Option<&String>| name.map_or("NULL".into(), |name| quoted(name));
    let (geometry, key) = (or_null(layer.geometry.as_ref().map(|it| &it.name)), or_null(layer.key.as_ref()));
    let columns: String = layer.columns.iter().map(|column| format!(", {}", quoted(&column.name))).collect();
    let order = layer.key.as_ref().map_or(String::new(), |_| format!("ORDER BY {key}"));
    let sql = format!("SELECT {geometry}{columns}, {key} FROM {} {order}", quoted(&layer.name));
    let (mut query, width) = (snapshot.connection.prepare(&sql)?, layer.columns.len() + 1);
    let (mut rows, mut cells, mut last_id) = (query.raw_query(), Cells::new(width), None);
    while let Some(row) = rows.next()? {
        for at in 0..width {
            cells.push(row.get_ref(at)?);
        }
        // SQLite follows a damaged tree to wrong pages without noticing.
        let id = row.get_ref(width)?.as_i64().ok();
        if !layer.is_view && id.is_some() && std::mem::replace(&mut last_id, id) >= id {
            return Err(damaged());
        }
        if cells.rows() == BATCH_ROWS || cells.size() >= BATCH_BYTES {
            send(std::mem::replace(&mut cells, Cells::new(width)))?;
        }
    }
    if cells.rows() > 0 { send(cells) } else { Ok(()) }
}
