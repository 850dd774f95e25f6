//! A pipeline's `${name}` parameters, in plain text and in SQL.

use std::collections::BTreeMap;

use serde_json::Value;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::error::{Error, Result};

/// Values by name: text, numbers and booleans.
#[derive(Clone, Default)]
pub struct Parameters(pub BTreeMap<String, Value>);

impl Parameters {
    fn get(&self, name: &str) -> Result<&Value> {
        self.0.get(name).ok_or_else(|| {
            Error::usage(format!("the parameter \"{name}\" has no value"))
                .help(format!("give it a default under [parameters], or pass --set {name}=…"))
        })
    }

    /// Puts values in place of `${name}`, once: a value is never searched for more. `$${` stands for `${`.
    pub fn fill(&self, mut text: &str) -> Result<String> {
        let mut filled = String::new();
        while let Some((before, after)) = text.split_once("${") {
            filled.push_str(before);
            if before.ends_with('$') {
                filled.push('{');
                text = after;
                continue;
            }
            let unclosed =
                || Error::usage("\"${\" has no closing \"}\"").help("write $${ for the characters themselves");
            let (name, rest) = after.split_once('}').ok_or_else(unclosed)?;
            match self.get(name)? {
                Value::String(value) => filled.push_str(value),
                other => filled.push_str(&other.to_string()),
            }
            text = rest;
        }
        Ok(filled + text)
    }

    /// Binds parameters after the SQL was cut into tokens, so that no value can become syntax.
    pub(super) fn bind(&self, tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
        let (mut bound, mut tokens) = (Vec::new(), tokens.into_iter().peekable());
        while let Some(TokenWithSpan { token, span }) = tokens.next() {
            let values = match token {
                Token::SingleQuotedString(text) => vec![Token::SingleQuotedString(self.fill(&text)?)],
                Token::Word(word) if word.quote_style.is_some() => {
                    vec![Token::make_word(&self.fill(&word.value)?, word.quote_style)]
                }
                Token::Placeholder(sign)
                    if sign == "$" && tokens.next_if(|next| next.token == Token::LBrace).is_some() =>
                {
                    let inside = tokens.by_ref().take_while(|next| next.token != Token::RBrace);
                    match self.get(&inside.map(|next| next.token.to_string()).collect::<String>())? {
                        Value::String(text) => vec![Token::SingleQuotedString(text.clone())],
                        Value::Bool(flag) => vec![Token::make_keyword(&flag.to_string())],
                        number => vec![Token::Number(number.to_string(), false)],
                    }
                }
                other => vec![other],
            };
            bound.extend(values.into_iter().map(|token| TokenWithSpan { token, span }));
        }
        Ok(bound)
    }
}
