//! Fits a MapInfo table to its data: charset, names, widths and bounds.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;

use super::charset::Charset;
use super::fields;
use super::layer::Plan;
use super::mapinfo_read::{TEXT, label};
use crate::error::{Error, Result};
use crate::feature::{Batch, Field, as_text};
use crate::geometry::Bounds;
use crate::scratch::Scratch;

pub const WIDEST: usize = 254;
const MOST_IN_MEMORY: usize = 256 << 20;
const NAME_BYTES: usize = 31;
/// A `.map` file's integers run this far each way from the middle of its bounds.
const STEPS: f64 = 1e9;

/// As far as they can be known without the charset.
pub fn names(fields: &[Field]) -> Vec<String> {
    fields::identifiers(fields, NAME_BYTES, |_| Some(1))
}

pub fn fit(plan: &mut Plan<'_>, is_mif: bool) -> Result<()> {
    let notes = &plan.target.notes;
    leave_out_labels(plan)?;
    let charset = Charset::for_letters(&letters(plan)?, plan.layer_options.get("ENCODING"));
    if let Some(name) = &charset.name {
        notes.say(format!("text is written in {}", plan.layer_options.or("ENCODING", name)));
    }
    plan.rename(fields::identifiers(&plan.fields, NAME_BYTES, |letter| charset.size_in_name(letter)));
    fit_widths(plan, &charset)?;
    plan.charset = Some(charset);

    let extent = plan.spool.extent.union(label_boxes(plan, is_mif)?);
    match &plan.crs {
        Some(crs) => plan.system = Some(super::mapinfo_crs::expressed(crs, extent, is_mif, notes)?),
        None if extent.is_empty() => {}
        None => notes.say("there is no coordinate system, so it is written as Non-Earth, in metres"),
    }
    if !extent.is_empty() {
        let step = match plan.layer_options.get("BOUNDS") {
            Some(given) => given_step(given, extent)?,
            None => {
                let (bounds, step) = bounds(extent);
                plan.layer_options.or("BOUNDS", bounds.edges().map(|edge| edge.to_string()).join(","));
                step
            }
        };
        notes.say(match is_mif {
            true => "coordinates are rounded to 15 digits".to_owned(),
            false => format!("coordinates are rounded to steps of {step}, in the system's unit"),
        });
    }
    Ok(())
}

/// GDAL seeks to and fro in a table's files, a few hundred bytes at a time, which is twice as fast in memory.
pub fn fits_in_memory(plan: &Plan<'_>, scratch: &Scratch) -> Result<bool> {
    let row: usize = plan.fields.iter().map(|field| field.width.unwrap_or(8)).sum();
    let size = |batch: Result<Batch>| batch.map(|it| it.len() * (row + 64) + it.geometry.xy().len() * 8);
    Ok(scratch.spilled_bytes() == 0 && plan.spool.features().map(size).sum::<Result<usize>>()? <= MOST_IN_MEMORY)
}

/// A box around the text objects, however they are turned. Also counts the styles that GDAL does not write whole.
fn label_boxes(plan: &Plan<'_>, is_mif: bool) -> Result<Bounds> {
    let (Some(at), notes, mut all) = (plan.style, &plan.target.notes, Bounds::EMPTY) else { return Ok(Bounds::EMPTY) };
    for batch in plan.spool.features() {
        let batch = batch?;
        for (style, geometry) in batch.columns[at].as_string::<i32>().iter().zip(batch.geometry.iter()) {
            let style = style.unwrap_or_default();
            if style.starts_with("SYMBOL(") && !style.starts_with("SYMBOL(a:0,") {
                notes.count("a symbol loses its rotation", 1);
            }
            let Some((text, (_, rest))) = label(style).zip(style.rsplit_once(",s:")) else { continue };
            let height: f64 = rest.split('g').next().and_then(|it| it.parse().ok()).unwrap_or(0.0);
            let (reach, anchor) = (2.0 * height.abs() * (text.len() + 1) as f64, geometry.bounds());
            all = all.union(Bounds { min: anchor.min.map(|it| it - reach), max: anchor.max.map(|it| it + reach) });
            let changed = if is_mif { "size" } else { "width" };
            notes.count(&format!("a text object's {changed} is worked out anew, and it has no label line"), 1);
        }
    }
    Ok(all)
}

/// The attribute that the reader made of text objects is not needed where they stay text objects.
fn leave_out_labels(plan: &mut Plan<'_>) -> Result<()> {
    let text = plan.fields.iter().position(|field| field.name == TEXT);
    let Some((text, style)) = text.zip(plan.style) else { return Ok(()) };
    for batch in plan.spool.features() {
        let columns = batch?.columns;
        let labels = columns[style].as_string::<i32>().iter().map(|style| style.and_then(label));
        if !labels.eq(as_text(&columns[plan.sources[text]])?.iter().map(|it| it.map(String::from))) {
            return Ok(());
        }
    }
    plan.fields.remove(text);
    plan.sources.remove(text);
    Ok(())
}

/// The letters beyond ASCII in names, text and styles.
fn letters(plan: &Plan<'_>) -> Result<BTreeSet<char>> {
    let mut letters: BTreeSet<char> = plan.fields.iter().flat_map(|field| field.name.chars()).collect();
    for batch in plan.spool.features() {
        for column in batch?.columns.iter().filter(|it| it.data_type() == &DataType::Utf8 || it.data_type().is_nested())
        {
            let texts = as_text(column)?;
            if !texts.value_data().is_ascii() {
                letters.extend(texts.iter().flatten().flat_map(str::chars).filter(|it| !it.is_ascii()));
            }
        }
    }
    letters.retain(|letter| !letter.is_ascii());
    Ok(letters)
}

/// Text is as wide as declared or as needed. A real stays a Decimal only if no value is rounded by that.
fn fit_widths(plan: &mut Plan<'_>, charset: &Charset) -> Result<()> {
    for (field, source) in plan.fields.iter_mut().zip(&plan.sources) {
        let declared = &plan.target.schema.fields[*source];
        match (&field.data_type, declared.width.zip(declared.decimals)) {
            (DataType::Utf8, _) => field.width = declared.width.filter(|_| field.width.is_some()).or(Some(1)),
            (DataType::Float64, _) if declared.data_type.is_integer() => {
                (field.width, field.decimals) = (Some(20), Some(0))
            }
            (DataType::Float64, Some((width @ ..=20, decimals @ ..=15))) if decimals + 2 <= width => {
                (field.width, field.decimals) = (Some(width), Some(decimals));
            }
            _ => {}
        }
    }
    let size = |text: &str| match text.is_ascii() {
        true => text.len(),
        false => text.chars().filter_map(|it| charset.size(it)).sum(),
    };
    for batch in plan.spool.features() {
        let batch = batch?;
        for (field, source) in plan.fields.iter_mut().zip(&plan.sources) {
            let Some(width) = field.width else { continue };
            let column = fields::convert(&batch.columns[*source], &field.data_type)?;
            let Some(decimals) = field.decimals else {
                field.width =
                    Some(column.as_string::<i32>().iter().flatten().map(size).fold(width, usize::max).min(WIDEST));
                continue;
            };
            let (scale, places) = (10f64.powi(decimals as i32), (width - decimals - usize::from(decimals > 0)) as i32);
            let range = (1.0 - 10f64.powi(places - 1))..10f64.powi(places);
            let fits = |it: f64| range.contains(&it) && (it * scale).abs() < 1e15 && (it * scale).round() / scale == it;
            if !column.as_primitive::<Float64Type>().iter().flatten().all(fits) {
                (field.width, field.decimals) = (None, None);
            }
        }
    }
    Ok(())
}

/// The tightest bounds whose step is a round number, so that coordinates with few decimals, and those
/// from a table with a coarser step, do not move.
fn bounds(extent: Bounds) -> (Bounds, f64) {
    let magnitude = extent.edges().iter().fold(10f64, |most, edge| most.max(edge.abs()));
    let needed = (extent.size()[0].max(extent.size()[1]) / (1.9 * STEPS)).max(magnitude * 1e-13);
    // GDAL rounds what it reads to the nearest power of ten, which would spoil steps of 5.
    let steps = (-12..300).flat_map(|power| [1, 2].map(|digit| format!("{digit}e{power}")));
    let step = steps.filter_map(|it| it.parse().ok()).find(|step| *step >= needed).unwrap_or(needed);
    let coarse = step * STEPS / 100.0;
    let centre = extent.centre().map(|middle| (middle / coarse).round() * coarse);
    (Bounds { min: centre.map(|it| it - step * STEPS), max: centre.map(|it| it + step * STEPS) }, step)
}

/// GDAL would move what lies outside the bounds onto their edge.
fn given_step(given: &str, extent: Bounds) -> Result<f64> {
    let edges: Vec<f64> = given.split(',').filter_map(|edge| edge.trim().parse().ok()).collect();
    let bounds = <[f64; 4]>::try_from(edges).ok().map(|[w, s, e, n]| Bounds { min: [w, s], max: [e, n] });
    let [width, height] = bounds.filter(|it| it.contains(&extent)).map(|it| it.size()).ok_or_else(|| {
        let edges = extent.edges().map(|edge| edge.to_string()).join(",");
        Error::usage(format!("BOUNDS={given} does not hold the data, which covers {edges}")).at_key("layer_options")
    })?;
    Ok(width.max(height) / (2.0 * STEPS))
}
