//! The charset of a MapInfo table. GDAL's own converter says what each one holds, since it will do the writing.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, CString};

use super::errors::Watch;

/// Those that MapInfo has on Windows, as GDAL calls them.
const CANDIDATES: [&str; 12] = [
    "CP1252", "CP1250", "CP1251", "CP1253", "CP1254", "CP1257", "CP1255", "CP1256", "CP932", "CP936", "CP950", "CP949",
];

#[derive(Default)]
pub struct Charset {
    /// Nothing for plain ASCII.
    pub name: Option<String>,
    /// The bytes of each letter beyond ASCII that occurs and that it holds.
    bytes: HashMap<char, Vec<u8>>,
}

impl Charset {
    /// The one that the user `chose`, or else the first that holds the most of `letters`.
    pub fn for_letters(letters: &BTreeSet<char>, chosen: Option<&str>) -> Self {
        let names = chosen.map_or(if letters.is_empty() { Vec::new() } else { CANDIDATES.to_vec() }, |it| vec![it]);
        let (_quiet, mut best) = (Watch::new(), Self::default());
        for name in names {
            let encode = |letter: &char| {
                let text = letter.to_string().into_bytes();
                let bytes = recode(&text, "UTF-8", name)?;
                (recode(&bytes, name, "UTF-8")? == text).then_some((*letter, bytes))
            };
            let bytes: HashMap<char, Vec<u8>> = letters.iter().filter_map(encode).collect();
            if best.name.is_none() || bytes.len() > best.bytes.len() {
                best = Self { name: Some(name.to_owned()), bytes };
            }
            if best.bytes.len() == letters.len() {
                break;
            }
        }
        best
    }

    /// Nothing if it lacks the letter.
    pub fn size(&self, letter: char) -> Option<usize> {
        if letter.is_ascii() { Some(1) } else { self.bytes.get(&letter).map(Vec::len) }
    }

    /// In a field's name, GDAL replaces every byte from 128 to 191, and most of those below.
    pub fn size_in_name(&self, letter: char) -> Option<usize> {
        let is_spoiled = |bytes: &Vec<u8>| bytes.iter().any(|byte| *byte < 192 && !byte.is_ascii_alphabetic());
        self.size(letter).filter(|_| !self.bytes.get(&letter).is_some_and(is_spoiled))
    }
}

fn recode(text: &[u8], from: &str, to: &str) -> Option<Vec<u8>> {
    let (text, from, to) = (CString::new(text).ok()?, CString::new(from).ok()?, CString::new(to).ok()?);
    // SAFETY: GDAL always gives a new string, which is freed once copied.
    unsafe {
        let recoded = gdal_sys::CPLRecode(text.as_ptr(), from.as_ptr(), to.as_ptr());
        let bytes = CStr::from_ptr(recoded).to_bytes().to_vec();
        gdal_sys::VSIFree(recoded.cast());
        Some(bytes)
    }
}
