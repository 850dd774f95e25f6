//! A text file of any encoding as UTF-8, without holding it in memory.

use std::fs::File;
use std::io::Write;

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::formats::Source;
use crate::formats::encoding::Encoding;
use crate::formats::input::mapped;

const PIECE: usize = 1 << 20;

/// The text after any byte-order mark, and the encoding that it was in.
pub fn open(source: &Source<'_>) -> Result<(Bytes, Encoding)> {
    let bytes = mapped(&File::open(&source.dataset.path)?)?;
    let marked = encoding_rs::Encoding::for_bom(&bytes);
    let bytes = bytes.slice(marked.map_or(0, |(_, length)| length)..);
    let valid = encoding_rs::Encoding::utf8_valid_up_to(&bytes);
    let declared = marked.map(|(it, _)| Encoding::Web(it)).or(source.options.encoding()?);
    let encoding = declared.or((valid == bytes.len()).then_some(Encoding::UTF_8)).unwrap_or_else(|| {
        let sample = &bytes[encoding_rs::Encoding::ascii_valid_up_to(&bytes).saturating_sub(PIECE / 2)..];
        let guess = Encoding::guess(&sample[..sample.len().min(PIECE)]);
        source.notes.say(format!("the text is not UTF-8, and is read as {} (encoding changes that)", guess.name()));
        guess
    });
    let text = if encoding == Encoding::UTF_8 && valid == bytes.len() { bytes } else { transcoded(&bytes, encoding)? };
    if text[..text.len().min(1024)].contains(&0) {
        return Err(Error::failed("it has NUL bytes, so it is not text, or is UTF-16 without a byte-order mark")
            .help("give a workbook the extension .xlsx or .xls, or name the encoding with encoding = \"utf-16le\""));
    }
    // DOS programs end a file with Ctrl-Z.
    Ok((text.slice(..text.len() - usize::from(text.ends_with(b"\x1a"))), encoding))
}

fn transcoded(bytes: &[u8], encoding: Encoding) -> Result<Bytes> {
    let (mut file, mut line) = (tempfile::tempfile()?, 1);
    let mut decoder = if let Encoding::Web(it) = encoding { Some(it.new_decoder_without_bom_handling()) } else { None };
    for (number, piece) in bytes.chunks(PIECE).enumerate() {
        let mut text = String::with_capacity(4 * piece.len() + 16);
        let is_sound = match &mut decoder {
            Some(decoder) => {
                let is_last = (number + 1) * PIECE >= bytes.len();
                let (result, _) = decoder.decode_to_string_without_replacement(piece, &mut text, is_last);
                result == encoding_rs::DecoderResult::InputEmpty
            }
            None => encoding.decode(piece).map(|it| text.push_str(&it)).is_some(),
        };
        line += text.matches('\n').count();
        if !is_sound {
            return Err(Error::failed(format!("line {line} is not {} text", encoding.name()))
                .help("name the encoding with encoding = \"…\" (flag: --encoding)"));
        }
        file.write_all(text.as_bytes())?;
    }
    mapped(&file)
}
