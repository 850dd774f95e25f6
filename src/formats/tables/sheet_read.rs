//! A workbook's sheets as rows of text.

use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use calamine::{Data, ExcelDateTime, Reader, SheetType, Sheets};

use super::read::{self, Reread, Table};
use super::rows::{Origin, Rows};
use crate::error::{Error, Result, fails_the_run};
use crate::formats::Source;

fails_the_run!(calamine::Error, calamine::XlsxError);

pub const MOST_COLUMNS: usize = 16_384;

pub struct Workbook(pub Sheets<BufReader<File>>);

impl Workbook {
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |error| {
            Error::failed(format!("it is not a workbook, or is damaged or locked by a password ({error})"))
                .help("save it again as .xlsx; if it is CSV, read it with format = \"CSV\"")
        };
        calamine::open_workbook_auto(path).map(Self).map_err(unreadable)
    }

    /// The worksheets that have something in them.
    pub fn used_sheets(&mut self) -> Result<Vec<String>> {
        let mut used = Vec::new();
        for sheet in self.0.sheets_metadata().to_vec().into_iter().filter(|it| it.typ == SheetType::WorkSheet) {
            self.cells(&sheet.name, |_, _, _| {
                used.push(sheet.name.clone());
                ControlFlow::Break(())
            })?;
        }
        Ok(used)
    }

    /// Visits the cells that have a value, with their row and column, and their number format where that is known.
    fn cells(&mut self, sheet: &str, mut visit: impl FnMut((u32, u32), Data, &str) -> ControlFlow<()>) -> Result<()> {
        let Sheets::Xlsx(book) = &mut self.0 else {
            let range = self.0.worksheet_range(sheet)?;
            let (top, left) = range.start().unwrap_or_default();
            let place = |row: usize, column: usize| (top + row as u32, left + column as u32);
            let _ =
                range.used_cells().try_for_each(|(row, column, value)| visit(place(row, column), value.clone(), ""));
            return Ok(());
        };
        let mut reader = book.worksheet_cells_reader(sheet)?;
        while let Some((cell, style)) = reader.next_cell_with_style_id()? {
            let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
            let (value, format) = (Data::from(cell.get_value().clone()), format.map_or("", |it| &it.format_code));
            if value != Data::Empty && visit(cell.get_position(), value, format).is_break() {
                break;
            }
        }
        Ok(())
    }
}

pub fn layers(source: &Source<'_>) -> Result<Vec<String>> {
    Workbook::open(&source.dataset.path)?.used_sheets()
}

pub fn open(source: &Source<'_>) -> Result<Table> {
    let mut book = Workbook::open(&source.dataset.path)?;
    let sheets = book.used_sheets()?;
    let (mut blocks, mut rows, mut next, mut disorder) = (Vec::new(), Rows::default(), None, None);
    book.cells(&sheets[source.dataset.choose_layer(&sheets)?], |(row, column), value, format| {
        let (line, column) = (row as usize + 1, column as usize);
        let (open_line, mut filled) = next.unwrap_or((line, 0));
        if (line, column) < (open_line, filled) || column >= MOST_COLUMNS {
            disorder = Some(line);
            return ControlFlow::Break(());
        }
        if line > open_line {
            rows.end_row(open_line);
            filled = 0;
            if rows.is_full() {
                blocks.push(Arc::new(std::mem::take(&mut rows)));
            }
        }
        (filled..column).for_each(|_| rows.push("", Origin::Text));
        let (text, origin) = spelled(value, format);
        rows.push(&text, origin);
        next = Some((line, column + 1));
        ControlFlow::Continue(())
    })?;
    if let Some(line) = disorder {
        return Err(Error::failed(format!("the cells of row {line} are out of order")).help("save the workbook again"));
    }
    next.inspect(|(line, _)| rows.end_row(*line));
    blocks.push(Arc::new(rows));
    read::open(source, None, blocks.into_iter().map(|rows| Ok((rows.clone(), Box::new(|| Ok(rows)) as Reread))))
}

fn spelled(value: Data, format: &str) -> (String, Origin) {
    let text = match value {
        Data::String(text) => return (text, Origin::Text),
        Data::Error(error) => return (error.to_string(), Origin::Text),
        Data::Float(number) => padded(number, format).unwrap_or_else(|| number.to_string()),
        Data::DateTime(moment) => spelled_moment(moment),
        Data::DurationIso(text) => text.replace("PT", "").replace(['H', 'M'], ":").replace('S', ""),
        other => other.to_string(),
    };
    (text, Origin::Value)
}

/// With the zeros that a format such as 00000 or 0.00 shows, as for a postal code, unless the format rounds it.
fn padded(number: f64, format: &str) -> Option<String> {
    let (whole, fraction) = format.split_once('.').unwrap_or((format, ""));
    let is_zeros = format.len() < 40 && whole.bytes().chain(fraction.bytes()).all(|it| it == b'0');
    let text = is_zeros.then(|| format!("{number:0width$.scale$}", width = format.len(), scale = fraction.len()));
    text.filter(|text| text.parse() == Ok(number))
}

fn spelled_moment(moment: ExcelDateTime) -> String {
    const DAY: u64 = 86_400_000;
    let clock = |milliseconds: u64| {
        let seconds = milliseconds / 1000;
        let time =
            format!("{:02}:{:02}:{:02}.{:03}", seconds / 3600, seconds / 60 % 60, seconds % 60, milliseconds % 1000);
        time.trim_end_matches(".000").to_owned()
    };
    let (days, milliseconds) = (moment.as_f64(), (moment.as_f64() * DAY as f64).round() as u64);
    // Past the year 9999, it is a number that was given the wrong format.
    if !(0.0..2_958_466.0).contains(&days) {
        return days.to_string();
    }
    if moment.is_duration() || milliseconds < DAY {
        return clock(milliseconds);
    }
    let (year, month, day, hour, minute, second, rest) = moment.to_ymd_hms_milli();
    match ((u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second)) * 1000 + u64::from(rest) {
        0 => format!("{year:04}-{month:02}-{day:02}"),
        time => format!("{year:04}-{month:02}-{day:02}T{}", clock(time)),
    }
}
