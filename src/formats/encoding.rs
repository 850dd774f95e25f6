//! Character encodings by the names that GIS files give them.

use std::borrow::Cow;

use oem_cp::code_table::DECODING_TABLE_CP_MAP;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Web(&'static encoding_rs::Encoding),
    /// A DOS code page, which `encoding_rs` lacks.
    Dos(u16),
}

impl Encoding {
    pub const UTF_8: Self = Self::Web(encoding_rs::UTF_8);

    /// Takes web labels, and code pages as Esri spells them: `1252`, `ANSI 1251`, `OEM 850`, `88591`.
    pub fn named(label: &str) -> Option<Self> {
        let label = label.trim_start_matches('\u{feff}').trim().to_ascii_lowercase();
        let number =
            ["ansi", "oem", "cp", "ibm", "iso"].iter().fold(label.as_str(), |rest, it| rest.trim_start_matches(it));
        let number = number.trim_start_matches([' ', '-', '_']);
        let web = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Web);
        let iso = || web(&format!("iso-8859-{}", number.strip_prefix("8859")?.trim_start_matches(['-', '_'])));
        web(&label).or_else(iso).or_else(|| Self::code_page(number.parse().ok()?))
    }

    pub fn code_page(number: u16) -> Option<Self> {
        let dos = || DECODING_TABLE_CP_MAP.get(&number).map(|_| Self::Dos(number));
        codepage::to_encoding_no_replacement(number).map(Self::Web).or_else(dos)
    }

    /// For text that does not say.
    pub fn guess(sample: &[u8]) -> Self {
        let mut detector = chardetng::EncodingDetector::new(chardetng::Iso2022JpDetection::Deny);
        detector.feed(sample, false);
        Self::Web(detector.guess(None, chardetng::Utf8Detection::Allow))
    }

    pub fn name(self) -> String {
        match self {
            Self::Web(encoding) => encoding.name().to_owned(),
            Self::Dos(number) => format!("CP{number}"),
        }
    }

    /// Nothing if the bytes are not text in this encoding.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self {
            Self::Web(encoding) => encoding.decode_without_bom_handling_and_without_replacement(bytes),
            Self::Dos(number) => DECODING_TABLE_CP_MAP.get(&number)?.decode_string_checked(bytes).map(Cow::Owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_read_as_people_write_them() {
        let names = ["1252", "UTF8", "ANSI 1251", "88595", "8859-2", "OEM 850", "cp936", "65001", "UTF-8\r\n"];
        let expected =
            ["windows-1252", "UTF-8", "windows-1251", "ISO-8859-5", "ISO-8859-2", "CP850", "GBK", "UTF-8", "UTF-8"];
        assert_eq!(names.map(|name| Encoding::named(name).unwrap().name()), expected);
        assert_eq!(Encoding::named("System"), None);
    }
}
