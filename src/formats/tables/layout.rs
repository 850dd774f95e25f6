//! The columns of a table that is written: the attributes, and the geometry unless they hold it already.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, StringArray, new_null_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::places::{self, ordinate};
use crate::error::{Error, Result};
use crate::feature::{Batch, as_text, type_name};
use crate::formats::file_output::FileJob;
use crate::formats::{Features, Spool, Target};
use crate::geometry::{Dimensions, Geometries, Geometry, Kind, Xy, wkt};

#[derive(Clone, Copy)]
pub enum Content {
    Attribute(usize),
    Wkt,
    /// x (0) or y (1) of points: as the attribute that holds it spells it, or else from the geometry.
    Ordinate {
        axis: usize,
        attribute: Option<usize>,
    },
    Nothing,
}

pub struct Layout {
    pub columns: Vec<(String, Content)>,
}

/// Calls `write` with the stream, and the two attributes that hold every feature's geometry, if any do.
pub fn with_carriers(
    job: &FileJob<'_>,
    features: Features<'_>,
    write: impl FnOnce(Option<[usize; 2]>, Features<'_>) -> Result<()>,
) -> Result<()> {
    let schema = &job.target.schema;
    if !schema.geometry.allows(Kind::Point) || schema.fields.len() < 2 {
        return write(None, features);
    }
    let (spool, names) = (Spool::new(features, job.context.scratch)?, schema.names().collect::<Vec<_>>());
    let mut pairs: Vec<[usize; 2]> = [true, false].iter().filter_map(|it| places::usual_pair(&names, *it)).collect();
    pairs.dedup();
    pairs.extend(pair_like_first_point(&spool)?);
    for pair in pairs {
        let in_degrees = places::means_degrees(pair.map(|at| names[at]));
        let mut verdicts = spool.features().map(|batch| carries(&batch?, pair, in_degrees));
        if verdicts.find(|verdict| !matches!(verdict, Ok(true))).transpose()?.is_none() {
            return write(Some(pair), spool.features());
        }
    }
    write(None, spool.features())
}

fn plain_point(geometry: Geometry<'_>) -> Option<Xy> {
    geometry.xy().first().copied().filter(|_| geometry.kind() == Kind::Point && geometry.dimensions() == Dimensions::XY)
}

fn spells(text: &str, number: f64) -> bool {
    [None, Some(b'.'), Some(b',')].into_iter().any(|decimal| ordinate(text, decimal) == Some(number))
}

/// For coordinate columns with names of the user's own.
fn pair_like_first_point(spool: &Spool) -> Result<Option<[usize; 2]>> {
    for batch in spool.features() {
        let batch = batch?;
        let Some((row, [x, y])) = batch.geometry.iter().enumerate().find_map(|(row, it)| Some((row, plain_point(it)?)))
        else {
            continue;
        };
        let holds =
            |at: usize, number| as_text(&batch.columns[at].slice(row, 1)).is_ok_and(|it| spells(it.value(0), number));
        let of_x = (0..batch.columns.len()).find(|at| holds(*at, x));
        let of_y = (0..batch.columns.len()).find(|at| Some(*at) != of_x && holds(*at, y));
        return Ok(of_x.zip(of_y).map(Into::into));
    }
    Ok(None)
}

fn carries(batch: &Batch, [x, y]: [usize; 2], in_degrees: bool) -> Result<bool> {
    let (xs, ys) = (as_text(&batch.columns[x])?, as_text(&batch.columns[y])?);
    Ok(batch.geometry.iter().zip(xs.iter().zip(&ys)).all(|(geometry, (x, y))| {
        let (x, y) = (x.unwrap_or(""), y.unwrap_or(""));
        let is_usable = |xy: Xy| !in_degrees || places::is_on_earth(xy);
        match plain_point(geometry) {
            Some(xy) => spells(x, xy[0]) && spells(y, xy[1]) && is_usable(xy),
            None => {
                let stated = ordinate(x, None).zip(ordinate(y, None));
                geometry.kind() == Kind::Null && !stated.is_some_and(|xy| is_usable(xy.into()))
            }
        }
    }))
}

impl Layout {
    pub fn new(target: &Target, carriers: Option<[usize; 2]>) -> Result<Self> {
        let (schema, notes, options) = (&target.schema, &target.notes, &target.options.table);
        let mut columns: Vec<_> = schema.names().map(String::from).zip((0..).map(Content::Attribute)).collect();
        for field in schema.fields.iter().filter(|it| it.data_type.is_nested() || it.data_type == DataType::Binary) {
            notes.say(format!("\"{}\" ({}) is written as text", field.name, type_name(&field.data_type)));
        }
        if let Some(names) = super::pair(&options.x, &options.y)? {
            for (axis, name) in names.into_iter().enumerate() {
                let content = Content::Ordinate { axis, attribute: None };
                match schema.position(name) {
                    Some(at) => columns[at].1 = content,
                    None => columns.push((name.to_owned(), content)),
                }
            }
        } else if let Some(pair) = carriers {
            (0..2).for_each(|axis| columns[pair[axis]].1 = Content::Ordinate { axis, attribute: Some(pair[axis]) });
        } else if !schema.geometry.is_none() || columns.is_empty() {
            if let Some([x, y]) = places::usual_pair(&schema.names().collect::<Vec<_>>(), true) {
                let (x, y) = (&columns[x].0, &columns[y].0);
                notes
                    .say(format!("\"{x}\" and \"{y}\" are as they were read; the geometry differs, and is in \"WKT\""));
            }
            if let Some(at) = schema.position("WKT") {
                let fresh = schema.free_name("WKT");
                notes.say(format!("\"{}\" is now \"{fresh}\"", columns[at].0));
                columns[at].0 = fresh;
            }
            columns.insert(0, ("WKT".to_owned(), Content::Wkt));
        }
        Ok(Self { columns })
    }

    /// Whether the geometry is in columns named longitude and latitude.
    pub fn means_degrees(&self) -> bool {
        let mut ordinates = self.columns.iter().filter(|(_, it)| matches!(it, Content::Ordinate { .. }));
        ordinates.next().zip(ordinates.next()).is_some_and(|(x, y)| places::means_degrees([&x.0, &y.0]))
    }

    /// The values of each column. `earlier` features came before the batch.
    pub fn values(&self, batch: &Batch, earlier: usize, target: &Target) -> Result<Vec<ArrayRef>> {
        let column = |(_, content): &(String, Content)| match *content {
            Content::Attribute(at) | Content::Ordinate { attribute: Some(at), .. } => Ok(batch.columns[at].clone()),
            Content::Nothing => Ok(new_null_array(&DataType::Utf8, batch.len())),
            Content::Wkt => wkt_column(&batch.geometry),
            Content::Ordinate { axis, attribute: None } => ordinate_column(&batch.geometry, axis, earlier, target),
        };
        let values = self.columns.iter().map(column).collect::<Result<Vec<_>>>()?;
        let texts = values.iter().filter_map(|it| it.as_any().downcast_ref::<StringArray>());
        if texts.flatten().any(|text| text == Some("")) {
            target.notes.say("empty text is written as null is");
        }
        Ok(values)
    }
}

fn wkt_column(geometries: &Geometries) -> Result<ArrayRef> {
    let (mut text, mut lengths) = (Vec::with_capacity(40 * geometries.xy().len()), Vec::new());
    for geometry in geometries.iter() {
        let start = text.len();
        wkt::write(geometry, &mut text);
        lengths.push(text.len() - start);
    }
    let nulls: NullBuffer = lengths.iter().map(|length| *length > 0).collect();
    Ok(Arc::new(StringArray::try_new(OffsetBuffer::from_lengths(lengths), text.into(), Some(nulls))?))
}

fn ordinate_column(geometries: &Geometries, axis: usize, earlier: usize, target: &Target) -> Result<ArrayRef> {
    let misfits = || geometries.iter().enumerate().filter(|(_, it)| !it.is_empty() && plain_point(*it).is_none());
    if let Some((row, _)) = misfits().next().filter(|_| !target.options.truncate) {
        let feature = earlier + row + 1;
        return Err(Error::failed(format!(
            "feature {feature} is not a point without Z and M, so two columns cannot hold it"
        ))
        .help("write a new file without x and y, which then has WKT"));
    }
    target.notes.count("only the x and y of a single point are written", if axis == 0 { misfits().count() } else { 0 });
    let ordinate = |geometry: Geometry<'_>| if let [xy] = geometry.xy() { Some(xy[axis]) } else { None };
    Ok(Arc::new(geometries.iter().map(ordinate).collect::<Float64Array>()))
}
