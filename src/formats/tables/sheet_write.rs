//! Writes a workbook of one sheet. Text is always a text cell, never a formula.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::{DataType, TimeUnit};
use calamine::{Reader, SheetType};
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Worksheet};

use super::layout::{self, Layout};
use super::sheet_read::{self, MOST_COLUMNS, Workbook};
use super::sidecars;
use super::values::SAFE_DIGITS;
use crate::error::{Error, Result, fails_the_run};
use crate::feature::{as_text, positioned};
use crate::formats::append::{self, Append, same_names};
use crate::formats::file_output::{FileJob, FileWriter, file_output};
use crate::formats::{Existing, Features, Hints, Output, ReadOptions, Source, Target, Writing, publication};
use crate::notes::{Notes, thousands};

fails_the_run!(rust_xlsxwriter::XlsxError);

const MOST_FEATURES: usize = 1_048_575;
/// In UTF-16 units.
const LONGEST_TEXT: usize = 32_767;
const DAY_MICROSECONDS: f64 = 86_400e6;
/// 1 January 1970, as Excel counts days.
const EPOCH: f64 = 25_569.0;

pub fn create(mut target: Target) -> Result<Box<dyn Output>> {
    let dataset = target.dataset.clone();
    if ["xlsm", "xlsb", "xls", "ods"].contains(&dataset.extension().as_str()) {
        return Err(Error::usage(format!("{dataset}: this kind of workbook can only be read")).help("write .xlsx"));
    }
    super::pair(&target.options.table.x, &target.options.table.y)?;
    publication::recover(&dataset.path)?;
    if target.existing != Existing::Refuse && dataset.path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) {
        target.dataset.layer = replaceable_sheet(&target).map_err(|error| error.within(&dataset))?;
    }
    let create = |mut target: Target| {
        let fits = |name: &String| rust_xlsxwriter::utility::check_sheet_name(name);
        let name = target.dataset.layer.take();
        name.iter().try_for_each(fits).map_err(|error| Error::usage(error.to_string()))?;
        let name = name.or(Some(target.dataset.stem()).filter(|it| fits(it).is_ok())).unwrap_or("Sheet1".into());
        file_output(target, SheetWriter { name })
    };
    let writing = Writing { create, append: Append::ByRewriting(same_names), is_layered: false, keeps_styles: false };
    append::create(&writing, target)
}

/// The workbook is written anew, so it may hold nothing but the sheet that is meant. Gives that sheet's name.
fn replaceable_sheet(target: &Target) -> Result<Option<String>> {
    let refuse = |what: String| {
        Err(Error::failed(format!("writing the workbook again would lose {what}"))
            .help("write to a new file, and copy its sheet across in Excel"))
    };
    let (dataset, mut book) = (&target.dataset, Workbook::open(&target.dataset.path)?);
    let mut sheets = book.used_sheets()?;
    sheets
        .extend(book.0.sheets_metadata().iter().filter(|it| it.typ != SheetType::WorkSheet).map(|it| it.name.clone()));
    let meant = dataset.choose_layer(&sheets).ok().map(|at| sheets.remove(at));
    if !sheets.is_empty() {
        return refuse(format!("other sheets: {}", sheets.join(", ")));
    }
    if let Some(name) = meant.as_ref().filter(|_| target.existing == Existing::Append) {
        let source =
            Source { dataset, options: &ReadOptions::default(), hints: &Hints::default(), notes: &Notes::default() };
        if book.0.worksheet_formula(name)?.used_cells().next().is_some() {
            return refuse("its formulas".into());
        }
        if sheet_read::open(&source)?.header.has_title {
            return refuse("the title above its column names".into());
        }
        target.notes.say("the sheet is written again with its values, but not its formatting");
    }
    Ok(meant.or(dataset.layer.clone()))
}

struct SheetWriter {
    name: String,
}

impl FileWriter for SheetWriter {
    const COMPANIONS: &'static [&'static str] = &[];

    fn write(self, job: &FileJob<'_>, features: Features<'_>) -> Result<()> {
        let (target, mut book) = (job.target, rust_xlsxwriter::Workbook::new());
        // The same features give the same bytes.
        book.set_properties(&DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?));
        let sheet = book.add_worksheet().set_name(self.name)?.set_freeze_panes(1, 0)?;
        let too_many = |most: usize, what: &str| {
            Error::failed(format!("a sheet holds {} {what}", thousands(most as u64))).help("write CSV or GeoPackage")
        };
        layout::with_carriers(job, features, |carriers, features| {
            let layout = Layout::new(target, carriers)?;
            if layout.columns.len() > MOST_COLUMNS {
                return Err(too_many(MOST_COLUMNS, "columns"));
            }
            sidecars::write_prj(job, &layout)?;
            for (at, (name, _)) in (0..).zip(&layout.columns) {
                sheet.write_string_with_format(0, at, name, &Format::new().set_bold())?.set_column_width(at, 20)?;
            }
            job.context.threads.map_in_order(
                positioned(features),
                |(earlier, batch)| match earlier + batch.len() {
                    ..=MOST_FEATURES => Ok((earlier, layout.values(&batch, earlier, target)?)),
                    _ => Err(too_many(MOST_FEATURES, "features")),
                },
                |(earlier, values)| {
                    let is_blank = |row: &usize| values.iter().all(|it| it.is_null(*row));
                    let blank = (0..values[0].len()).filter(is_blank).count();
                    target.notes.count("nothing but nulls, and so an empty row, which is not read back", blank);
                    (0..).zip(&layout.columns).zip(&values).try_for_each(|((at, (name, _)), values)| {
                        Column { at, name, earlier, target }.write(values, sheet)
                    })
                },
            )
        })?;
        Ok(book.save(job.stage(&target.dataset)?)?)
    }
}

/// One column of a batch on its way into the sheet.
struct Column<'a> {
    at: u16,
    name: &'a str,
    earlier: usize,
    target: &'a Target,
}

impl Column<'_> {
    fn write(&self, values: &ArrayRef, sheet: &mut Worksheet) -> Result<()> {
        let (texts, numbers) = (as_text(values)?, numbers(values)?);
        let format = Format::new().set_num_format(match values.data_type() {
            DataType::Date32 => "yyyy-mm-dd".into(),
            DataType::Time64(_) => "hh:mm:ss".into(),
            DataType::Timestamp(..) => "yyyy-mm-dd hh:mm:ss".into(),
            DataType::Decimal128(_, scale @ 1..) => format!("0.{}", "0".repeat(*scale as usize)),
            whole if whole.is_integer() => "0".into(),
            _ => "General".to_owned(),
        });
        for (number, text) in texts.iter().enumerate().filter_map(|(number, text)| Some((number, text?))) {
            let row = (self.earlier + number + 1) as u32;
            match numbers.as_ref().map(|numbers| numbers[number]) {
                Some(Some(number)) => sheet.write_number_with_format(row, self.at, number, &format),
                Some(None) => {
                    self.target
                        .notes
                        .count(&format!("\"{}\" is text where Excel would change its value", self.name), 1);
                    sheet.write_string(row, self.at, text)
                }
                None if values.data_type() == &DataType::Boolean => sheet.write_boolean(row, self.at, text == "true"),
                None => sheet.write_string(row, self.at, self.fitted(text, row)?),
            }?;
        }
        Ok(())
    }

    fn fitted<'t>(&self, text: &'t str, feature: u32) -> Result<&'t str> {
        let mut units = 0;
        let is_past = |(_, letter): &(usize, char)| {
            units += letter.len_utf16();
            units > LONGEST_TEXT
        };
        let Some((end, _)) = text.char_indices().find(is_past) else { return Ok(text) };
        let what = format!("\"{}\" has more than the 32,767 characters of a cell", self.name);
        if !self.target.options.truncate {
            return Err(Error::failed(format!("feature {feature}: {what}"))
                .help("write another format, or accept the loss with truncate = true (flag: --truncate)"));
        }
        self.target.notes.count(&format!("{what}, and is cut"), 1);
        Ok(&text[..end])
    }
}

/// For a column of numbers, dates or times: each as Excel stores it, where it can do so exactly.
fn numbers(values: &ArrayRef) -> Result<Option<Vec<Option<f64>>>> {
    let ticks = || -> Result<Int64Array> {
        Ok(arrow_cast::cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
    };
    // Excel's calendar is wrong before March 1900, and its clock stops at milliseconds.
    let dated = |days: f64| Some(days + EPOCH).filter(|it| (61.0..2_958_466.0).contains(it));
    let days = |microseconds: i64| (microseconds % 1000 == 0).then(|| microseconds as f64 / DAY_MICROSECONDS);
    Ok(Some(match values.data_type() {
        DataType::Date32 => ticks()?.iter().map(|it| dated(it? as f64)).collect(),
        DataType::Time64(TimeUnit::Microsecond) => ticks()?.iter().map(|it| days(it?)).collect(),
        DataType::Timestamp(TimeUnit::Microsecond, None) => ticks()?.iter().map(|it| dated(days(it?)?)).collect(),
        DataType::Float64 => {
            values.as_primitive::<Float64Type>().iter().map(|it| it.filter(|it| it.is_finite())).collect()
        }
        other if other.is_numeric() => {
            let number = |text: &str| {
                let significant = if text.contains('.') { text.trim_end_matches('0') } else { text };
                let is_short = significant.bytes().filter(u8::is_ascii_digit).count() <= SAFE_DIGITS;
                text.parse().ok().filter(|it: &f64| is_short && it.is_finite())
            };
            as_text(values)?.iter().map(|text| number(text?)).collect()
        }
        other if other.is_temporal() => vec![None; values.len()],
        _ => return Ok(None),
    }))
}
