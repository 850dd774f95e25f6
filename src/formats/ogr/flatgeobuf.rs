//! Writes FlatGeobuf, without an index, which would reorder the features. GDAL 3.6 drops those without geometry.
//!
//! A table's members are given by their number in the format's `header.fbs` and `feature.fbs`.

use std::fs::File;
use std::io::Write;
use std::iter::Peekable;
use std::path::Path as FilePath;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use flatbuffers::{
    FlatBufferBuilder as Builder, TableFinishedWIPOffset, WIPOffset, field_index_to_field_offset as slot,
};

use super::fields::convert;
use super::geojson::next_member;
use super::layer::Plan;
use crate::error::Result;
use crate::feature::{Batch, positioned};
use crate::geometry::{Dimensions, Kind, Path, Role};
use crate::threads::Threads;

const MAGIC: &[u8] = b"fgb\x03fgb\x00";

type Table = WIPOffset<TableFinishedWIPOffset>;

pub fn write(plan: &Plan<'_>, path: &FilePath, threads: &Threads) -> Result<()> {
    let mut file = File::create(path)?;
    file.write_all(&[MAGIC, &header(plan)?].concat())?;
    threads.map_in_order(
        positioned(plan.spool.features()),
        |(earlier, batch)| encode(plan, &batch, earlier),
        |bytes| Ok(file.write_all(&bytes)?),
    )
}

fn column_type(data_type: &DataType) -> u8 {
    match data_type {
        DataType::Boolean => 2,
        DataType::Int16 => 3,
        DataType::Int32 => 5,
        DataType::Int64 => 7,
        DataType::Float32 => 9,
        DataType::Float64 => 10,
        DataType::Timestamp(..) => 13,
        DataType::Binary => 14,
        _ => 11,
    }
}

fn header(plan: &Plan<'_>) -> Result<Vec<u8>> {
    let (mut out, mut columns) = (Builder::new(), Vec::new());
    for field in &plan.fields {
        let (name, table) = (out.create_string(&field.name), out.start_table());
        out.push_slot_always(slot(0), name);
        out.push_slot_always(slot(1), column_type(&field.data_type));
        out.push_slot(slot(4), field.width.map_or(-1, |width| width as i32), -1);
        columns.push(out.end_table(table));
    }
    let mut system = None;
    if let Some(crs) = &plan.crs {
        let wkt = crs.to_wkt()?;
        let code = crs.epsg().filter(|_| !wkt.starts_with("COMPOUND"));
        let (wkt, table) = (out.create_string(&wkt), out.start_table());
        out.push_slot(slot(1), code.unwrap_or(0) as i32, 0);
        out.push_slot_always(slot(4), wkt);
        system = Some(out.end_table(table));
    }
    let count = plan.spool.features().map(|batch| Ok(batch?.len() as u64)).sum::<Result<u64>>()?;
    let envelope = (!plan.spool.extent.is_empty()).then(|| out.create_vector(&plan.spool.extent.edges()));
    let (name, columns, table) = (out.create_string(&plan.name), out.create_vector(&columns), out.start_table());
    out.push_slot_always(slot(0), name);
    envelope.into_iter().for_each(|envelope| out.push_slot_always(slot(1), envelope));
    out.push_slot_always(slot(2), plan.kind().map_or(0, |kind| kind as u8));
    out.push_slot_always(slot(3), plan.dimensions.z);
    out.push_slot_always(slot(4), plan.dimensions.m);
    out.push_slot_always(slot(7), columns);
    out.push_slot_always(slot(8), count);
    out.push_slot_always(slot(9), 0u16);
    system.into_iter().for_each(|system| out.push_slot_always(slot(10), system));
    let table = out.end_table(table);
    out.finish_size_prefixed(table, None);
    Ok(out.finished_data().to_vec())
}

fn encode(plan: &Plan<'_>, batch: &Batch, earlier: usize) -> Result<Vec<u8>> {
    let spell = |it: ArrayRef| if it.data_type().is_temporal() { convert(&it, &DataType::Utf8) } else { Ok(it) };
    let columns = plan.columns(batch, earlier)?.into_iter().map(spell).collect::<Result<Vec<_>>>()?;
    let buffers: Vec<_> = columns.iter().map(|column| column.to_data()).collect();
    let (mut out, mut bytes, mut properties) = (Builder::new(), Vec::new(), Vec::new());
    for (row, geometry) in batch.geometry.iter().enumerate() {
        properties.clear();
        for ((number, column), data) in (0u16..).zip(&columns).zip(&buffers).filter(|((_, it), _)| it.is_valid(row)) {
            properties.extend(number.to_le_bytes());
            let mut counted = |value: &[u8]| properties.extend((value.len() as u32).to_le_bytes().iter().chain(value));
            match (column.data_type(), column.data_type().primitive_width()) {
                (_, Some(width)) => properties.extend(&data.buffers()[0][(data.offset() + row) * width..][..width]),
                (DataType::Boolean, _) => properties.push(column.as_boolean().value(row).into()),
                (DataType::Binary, _) => counted(column.as_binary::<i32>().value(row)),
                _ => counted(column.as_string::<i32>().value(row).as_bytes()),
            }
        }
        let is_kept = plan.keeps(geometry, earlier + row)?;
        if is_kept && geometry.dimensions() != plan.dimensions {
            plan.target.notes.count("a geometry is given the Z or M that the others have", 1);
        }
        let shape =
            is_kept.then(|| shape(geometry.kind(), &mut geometry.paths().peekable(), plan.dimensions, &mut out));
        let (properties, table) = (out.create_vector(&properties), out.start_table());
        shape.flatten().into_iter().for_each(|shape| out.push_slot_always(slot(0), shape));
        out.push_slot_always(slot(1), properties);
        let table = out.end_table(table);
        out.finish_size_prefixed(table, None);
        bytes.extend_from_slice(out.finished_data());
        out.reset();
    }
    Ok(bytes)
}

/// Nothing for a part that is empty, which readers refuse.
fn shape<'a>(
    kind: Kind,
    paths: &mut Peekable<impl Iterator<Item = Path<'a>>>,
    dimensions: Dimensions,
    out: &mut Builder<'_>,
) -> Option<Table> {
    let (mut own, mut parts) = (Vec::new(), Vec::new());
    if kind as u8 <= Kind::Polygon as u8 {
        own.extend(paths.next());
        own.extend(std::iter::from_fn(|| paths.next_if(|path| path.role == Role::Hole)));
    } else {
        while let Some(member) = next_member(paths) {
            match kind {
                Kind::MultiPoint | Kind::MultiLineString => own.extend(paths.next()),
                _ => parts.extend(shape(member, paths, dimensions, out)),
            }
        }
    }
    own.retain(|path| !path.xy.is_empty());
    if own.is_empty() && parts.is_empty() {
        return None;
    }
    let mut members = Vec::new();
    if own.len() > 1 && kind != Kind::MultiPoint {
        let ends = own.iter().scan(0, |end, path| {
            *end += path.xy.len() as u32;
            Some(*end)
        });
        members.push((0, out.create_vector(&ends.collect::<Vec<_>>()).as_union_value()));
    }
    if own.is_empty() {
        members.push((7, out.create_vector(&parts).as_union_value()));
    }
    for (number, is_stored) in [(1, true), (2, dimensions.z), (3, dimensions.m)] {
        let mut values = Vec::new();
        for path in own.iter().filter(|_| is_stored) {
            let (given, absent) = [(Some(path.xy.as_flattened()), 0.0), (path.z, 0.0), (path.m, f64::NAN)][number - 1];
            match given {
                Some(given) => values.extend_from_slice(given),
                None => values.resize(values.len() + path.xy.len(), absent),
            }
        }
        members.extend((!values.is_empty()).then(|| (number as u16, out.create_vector(&values).as_union_value())));
    }
    let table = out.start_table();
    members.into_iter().for_each(|(number, member)| out.push_slot_always(slot(number), member));
    out.push_slot_always(slot(6), kind as u8);
    Some(out.end_table(table))
}
