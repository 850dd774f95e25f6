//! Writes GeoJSON and GeoJSON sequences. GDAL's driver rounds the last digits of reals, and has no records.

use std::fs::File;
use std::io::Write;
use std::iter::Peekable;
use std::path::Path as FilePath;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StructArray};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::DataType;

use super::fields::convert;
use super::layer::Plan;
use super::values::Values;
use crate::error::Result;
use crate::feature::{Batch, Field, positioned, type_name};
use crate::geometry::{Kind, Path, Role};
use crate::threads::Threads;

pub fn write(plan: &Plan<'_>, path: &FilePath, is_sequence: bool, threads: &Threads) -> Result<()> {
    let (mut file, notes) = (File::create(path)?, &plan.target.notes);
    for Field { name, data_type, .. } in &plan.fields {
        if data_type.is_temporal() || data_type == &DataType::Binary {
            notes.say(format!("\"{name}\" ({}) is written as text", type_name(data_type)));
        } else if type_name(data_type) == "decimal" {
            notes.say(format!("\"{name}\" (decimal) keeps its digits, but most readers take it as a real"));
        }
    }
    if !is_sequence {
        write!(file, r#"{{"type":"FeatureCollection","name":{},"#, serde_json::to_string(&plan.name)?)?;
        match plan.crs.as_ref().and_then(|crs| crs.epsg()) {
            None if !plan.spool.extent.is_empty() => {
                notes.say("there is no coordinate system, and readers will assume WGS 84")
            }
            None | Some(4326 | super::write::WGS84_WITH_HEIGHT) => {}
            Some(code) => {
                notes.say(format!(
                    "the data stays in EPSG:{code}; web maps need to_crs = \"EPSG:4326\" (flag: --to-crs)"
                ));
                write!(file, r#""crs":{{"type":"name","properties":{{"name":"urn:ogc:def:crs:EPSG::{code}"}}}},"#)?;
            }
        }
        file.write_all(b"\"features\":[\n")?;
    }
    // RFC 8142 puts a record separator before each text, and `.geojsonl` has none.
    let first: &[u8] = if plan.target.dataset.extension() == "geojsons" { b"\x1e" } else { b"" };
    let separators = [first, if is_sequence { first } else { b"," }];
    threads.map_in_order(
        positioned(plan.spool.features()),
        |(earlier, batch)| encode(plan, &batch, earlier, separators),
        |text| Ok(file.write_all(&text)?),
    )?;
    Ok(file.write_all(if is_sequence { b"" } else { b"]}\n" })?)
}

fn encode(plan: &Plan<'_>, batch: &Batch, earlier: usize, [first, later]: [&[u8]; 2]) -> Result<Vec<u8>> {
    let column = |(field, column): (&Field, &ArrayRef)| -> Result<ArrayRef> {
        Ok(match &field.data_type {
            real if real.is_floating() => {
                let values = Values { plan, name: &field.name, earlier };
                Arc::new(values.finite(convert(column, &DataType::Float64)?.as_primitive())?)
            }
            moment if moment.is_temporal() => convert(column, &DataType::Utf8)?,
            _ => column.clone(),
        })
    };
    let columns = plan.fields.iter().zip(&batch.columns).map(column).collect::<Result<Vec<_>>>()?;
    let fields = plan
        .fields
        .iter()
        .zip(&columns)
        .map(|(it, column)| Field::new(&it.name, column.data_type().clone()).to_arrow());
    let rows = StructArray::try_new_with_length(fields.collect(), columns, None, batch.len())?;
    let field = Arc::new(arrow_schema::Field::new_struct("", rows.fields().clone(), false));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let (mut properties, mut out) = (make_encoder(&field, &rows, &options)?, Vec::new());
    for (row, geometry) in batch.geometry.iter().enumerate() {
        out.extend(if earlier + row == 0 { first } else { later });
        out.extend(br#"{"type":"Feature","properties":"#);
        properties.encode(row, &mut out);
        out.extend(br#","geometry":"#);
        if plan.keeps(geometry, earlier + row)? {
            object(geometry.kind(), &mut geometry.paths().peekable(), &mut out);
        } else {
            out.extend(b"null");
        }
        out.extend(b"}\n");
    }
    Ok(out)
}

/// Writes items for as long as `item` finds one.
fn array(out: &mut Vec<u8>, mut item: impl FnMut(&mut Vec<u8>) -> Option<()>) {
    out.push(b'[');
    while item(out).is_some() {
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    out.push(b']');
}

/// The kind of the collection's member that starts with the next path, unless the collection ends there.
pub fn next_member<'a>(paths: &mut Peekable<impl Iterator<Item = Path<'a>>>) -> Option<Kind> {
    match paths.next_if(|path| path.role.family().is_none()).map(|path| path.role) {
        Some(Role::Open(kind)) => Some(kind),
        Some(_) => None,
        None => Some(paths.peek()?.role.family()?.single()),
    }
}

fn object<'a>(kind: Kind, paths: &mut Peekable<impl Iterator<Item = Path<'a>>>, out: &mut Vec<u8>) {
    let key = if kind == Kind::GeometryCollection { "geometries" } else { "coordinates" };
    write!(out, r#"{{"type":"{kind:?}","{key}":"#).ok();
    match kind {
        Kind::GeometryCollection => array(out, |out| next_member(paths).map(|kind| object(kind, paths, out))),
        Kind::Point | Kind::LineString | Kind::Polygon => _ = part(paths, out),
        _ => array(out, |out| next_member(paths).and_then(|_| part(paths, out))),
    }
    out.push(b'}');
}

fn part<'a>(paths: &mut Peekable<impl Iterator<Item = Path<'a>>>, out: &mut Vec<u8>) -> Option<()> {
    let path = paths.next()?;
    match path.role {
        Role::Point if !path.xy.is_empty() => position(path, 0, out),
        Role::Shell if !path.xy.is_empty() => {
            let mut rings =
                std::iter::once(path).chain(std::iter::from_fn(|| paths.next_if(|it| it.role == Role::Hole)));
            array(out, |out| rings.next().map(|ring| positions(ring, out)));
        }
        _ => positions(path, out),
    }
    Some(())
}

fn positions(path: Path<'_>, out: &mut Vec<u8>) {
    let mut vertices = 0..path.xy.len();
    array(out, |out| vertices.next().map(|at| position(path, at, out)));
}

fn position(path: Path<'_>, at: usize, out: &mut Vec<u8>) {
    let mut ordinates = path.xy[at].into_iter().chain(path.z.map(|z| z[at]).filter(|z| z.is_finite()));
    array(out, |out| ordinates.next().map(|it| out.extend_from_slice(ryu::Buffer::new().format_finite(it).as_bytes())));
}
