//! Spark's spelling, where `sqlparser`'s own differs: literals, precedence, and keywords that are only names.

use sqlparser::ast::{Expr, Ident, ObjectName, Value};
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::literal::{NUMBER_SUFFIXES, Unit};

const PREFIXES: [&str; 5] = ["date", "timestamp", "timestamp_ltz", "timestamp_ntz", "r"];

#[derive(Debug)]
pub struct Spark;

/// Text in the tree keeps its escapes. Typed literals and intervals are `Expr::Prefixed`.
pub fn parse(text: &str, max_depth: usize) -> Result<Expr, ParserError> {
    let tokens = Tokenizer::new(&Spark, text).with_unescape(false).tokenize_with_location()?;
    let mut parser = Parser::new(&Spark).with_recursion_limit(max_depth).with_tokens_with_locations(respell(tokens));
    let expr = parser.parse_expr()?;
    match parser.next_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(expr),
        extra => parser.expected("the end of the expression", extra),
    }
}

/// Joins a number with the letters that touch it (`1.5D`, `1st_floor`), and makes `div` an operator.
fn respell(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut respelt: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for mut next in tokens {
        if let Token::Word(word) = &next.token
            && word.quote_style.is_none()
        {
            if let Some(last) = respelt.last_mut()
                && let Token::Number(..) = last.token
            {
                let joined = format!("{}{}", last.token, word.value);
                let is_suffix = NUMBER_SUFFIXES.iter().any(|suffix| word.value.eq_ignore_ascii_case(suffix));
                last.token = if is_suffix { Token::Number(joined, false) } else { Token::make_word(&joined, None) };
                continue;
            }
            if word.keyword == Keyword::DIV {
                next.token = Token::CustomBinaryOperator(word.value.clone());
            }
        }
        respelt.push(next);
    }
    respelt
}

impl Dialect for Spark {
    fn is_delimited_identifier_start(&self, ch: char) -> bool {
        ch == '`'
    }

    fn is_identifier_start(&self, ch: char) -> bool {
        ch.is_alphabetic() || ch == '_'
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        ch.is_alphanumeric() || ch == '_'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn supports_bang_not_operator(&self) -> bool {
        true
    }

    fn allow_extract_custom(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(self.prec_value(Precedence::PlusMinus))),
            Token::CustomBinaryOperator(_) => Some(Ok(self.prec_value(Precedence::MulDivModOp))),
            _ => None,
        }
    }

    /// Decides what a word is by looking ahead. `sqlparser` would try each reading in turn, and hide the real error.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        use Keyword::{CASE, CAST, EXTRACT, FALSE, INTERVAL, NOT, NULL, SUBSTR, SUBSTRING, TRIM, TRUE, TRY_CAST};
        let (name, keyword, quoted) = match &parser.peek_token_ref().token {
            Token::Word(word) => (word.value.clone(), word.keyword, word.quote_style.is_some()),
            Token::CustomBinaryOperator(name) => (name.clone(), Keyword::DIV, false),
            _ => return None,
        };
        if matches!(keyword, NOT | NULL | TRUE | FALSE) {
            return None;
        }
        parser.advance_token();
        let next = &parser.peek_token_ref().token;
        let (is_call, is_text) = (*next == Token::LParen, quoted_text(next).is_some());
        Some(match keyword {
            CASE => parser.parse_case_expr(),
            CAST if is_call => parser.parse_cast_expr(sqlparser::ast::CastKind::Cast),
            TRY_CAST if is_call => parser.parse_cast_expr(sqlparser::ast::CastKind::TryCast),
            EXTRACT if is_call => parser.parse_extract_expr(),
            TRIM if is_call => trim(parser),
            SUBSTR | SUBSTRING if is_call => {
                parser.prev_token();
                parser.parse_substring()
            }
            _ if is_call => parser.parse_function(ObjectName::from(Ident::new(name))),
            INTERVAL if is_text || starts_amount(parser) => Ok(prefixed(name, interval_words(parser))),
            _ if is_text && !quoted && PREFIXES.contains(&name.to_lowercase().as_str()) => {
                Ok(prefixed(name, quoted_text(&parser.next_token().token).unwrap_or_default().into()))
            }
            _ => Ok(Expr::Identifier(Ident::new(dotted(name, parser)))),
        })
    }
}

fn quoted_text(token: &Token) -> Option<&str> {
    match token {
        Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => Some(text),
        _ => None,
    }
}

fn prefixed(prefix: String, text: String) -> Expr {
    Expr::Prefixed { prefix: Ident::new(prefix), value: Box::new(Expr::value(Value::SingleQuotedString(text))) }
}

/// A name is just text, dots and all.
fn dotted(mut name: String, parser: &mut Parser) -> String {
    loop {
        match (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token) {
            (Token::Period, Token::Word(part)) => {
                name.extend([".", &part.value]);
                parser.advance_token();
            }
            (Token::Number(part, false), _) if part.starts_with('.') => name.push_str(part),
            _ => return name.replace("``", "`"),
        }
        parser.advance_token();
    }
}

/// `trim([both | leading | trailing] [characters from] text)`
fn trim(parser: &mut Parser) -> Result<Expr, ParserError> {
    use sqlparser::ast::TrimWhereField::{Both, Leading, Trailing};
    parser.expect_token(&Token::LParen)?;
    let sides = [(Keyword::BOTH, Both), (Keyword::LEADING, Leading), (Keyword::TRAILING, Trailing)];
    let trim_where = sides.into_iter().find(|&(keyword, _)| parser.parse_keyword(keyword)).map(|(_, side)| side);
    let _ = parser.parse_keyword(Keyword::FROM);
    let (mut trim_what, mut expr) = (None, Box::new(parser.parse_expr()?));
    if parser.parse_keyword(Keyword::FROM) || parser.consume_token(&Token::Comma) {
        trim_what = Some(std::mem::replace(&mut expr, Box::new(parser.parse_expr()?)));
    }
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::Trim { trim_where, trim_what, expr, trim_characters: None })
}

fn is_unit(token: &Token) -> bool {
    matches!(token, Token::Word(word) if Unit::named(&word.value).is_some())
}

/// Whether `3 days`, `-3 days` or `'3' days` comes next.
fn starts_amount(parser: &Parser) -> bool {
    let start = usize::from(matches!(parser.peek_token_ref().token, Token::Minus | Token::Plus));
    let amount = &parser.peek_nth_token_ref(start).token;
    (matches!(amount, Token::Number(..)) || quoted_text(amount).is_some())
        && is_unit(&parser.peek_nth_token_ref(start + 1).token)
}

/// What follows `interval`, without its quotes: `1 day -2 hours`, `1 02:30 day to minute`.
fn interval_words(parser: &mut Parser) -> String {
    if !starts_amount(parser) {
        return quoted_text(&parser.next_token().token).unwrap_or_default().into();
    }
    let mut words = String::new();
    while starts_amount(parser) {
        if parser.consume_token(&Token::Minus) {
            words.push('-');
        }
        let _ = parser.consume_token(&Token::Plus);
        let (amount, unit) = (parser.next_token().token, parser.next_token().token);
        words += &format!("{} {unit} ", quoted_text(&amount).map_or_else(|| amount.to_string(), String::from));
    }
    if parser.parse_keyword(Keyword::TO) {
        words += &format!("to {}", parser.next_token().token);
    }
    words
}
