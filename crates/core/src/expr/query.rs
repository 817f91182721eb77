//! Takes apart a `select` that works on one row at a time.

use indexmap::IndexMap;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use super::dialect::Spark;
use super::functions::first_argument;
use super::parse::{Item, parse};
use crate::error::{Error, Result};
use crate::types::{Type, Value};

/// `select ITEM, ... from TABLE [where CONDITION]`
pub struct Query {
    pub items: Vec<Selected>,
    pub condition: Option<Expression>,
}

pub enum Selected {
    /// `*`, less these columns.
    All(Vec<String>),
    Column(String),
    Named(String, Expression),
}

pub struct Expression {
    pub text: String,
    /// The columns that it reads, each with the type that its use suggests.
    pub columns: IndexMap<String, Type>,
    /// Whether it has a division and a literal that Spark takes for a decimal.
    pub divides_decimals: bool,
}

impl Query {
    pub fn parse(statement: &str, table: &str) -> Result<Self> {
        let tokens = Tokenizer::new(&Spark, statement).with_unescape(false).tokenize();
        let mut tokens = tokens.map_err(|error| Error::recipe(format!("The statement can't be read: {error}.")))?;
        tokens
            .iter_mut()
            .filter(|token| is_space(token))
            .for_each(|token| *token = Token::Whitespace(Whitespace::Space));
        let refusal = || {
            Error::recipe(format!(
                "Only `select EXPRESSION as NAME, ... from {table} [where CONDITION]` works on one row at a time."
            ))
        };
        let whole = trim(&tokens);
        let whole = whole.strip_suffix(&[Token::SemiColon]).unwrap_or(whole);
        let [list, source] = split(whole, |token| is(token, Keyword::FROM))[..] else { return Err(refusal()) };
        let (source, condition) = match split(source, |token| is(token, Keyword::WHERE))[..] {
            [source] => (source, None),
            [source, condition] => (source, Some(Expression::of(condition)?)),
            _ => return Err(refusal()),
        };
        match (list, source) {
            ([select, list @ ..], [Token::Word(word)]) if is(select, Keyword::SELECT) && word.value == table => {
                if trim(list).first().is_some_and(|token| is(token, Keyword::DISTINCT)) {
                    return Err(refusal());
                }
                let items = split(list, |token| *token == Token::Comma).into_iter().map(Selected::of);
                Ok(Self { items: items.collect::<Result<_>>()?, condition })
            }
            _ => Err(refusal()),
        }
    }
}

impl Selected {
    fn of(tokens: &[Token]) -> Result<Self> {
        let solid: Vec<_> = tokens.iter().filter(|token| !is_space(token)).collect();
        let unnamed = || Error::recipe(format!("Give `{}` a name, with `as`.", written(tokens)));
        match solid[..] {
            [Token::Mul] => Ok(Self::All(Vec::new())),
            [Token::Mul, except, Token::LParen, ref names @ .., Token::RParen] if is(except, Keyword::EXCEPT) => {
                Ok(Self::All(names.iter().filter_map(|token| name(token)).collect()))
            }
            [only] => name(only).map(Self::Column).ok_or_else(unnamed),
            [.., before, last] if let Some(alias) = name(last) => {
                let body = trim(&tokens[..tokens.len() - 1]);
                if is(before, Keyword::AS) {
                    return Ok(Self::Named(alias, Expression::of(&body[..body.len() - 1])?));
                }
                Expression::of(body).map(|expression| Self::Named(alias, expression)).map_err(|_| unnamed())
            }
            _ => Err(unnamed()),
        }
    }
}

impl Expression {
    fn of(tokens: &[Token]) -> Result<Self> {
        let text = written(trim(tokens));
        // For each value that waits for its call: the column or the literal that it is.
        let (mut columns, mut stack) = (IndexMap::<String, Option<Type>>::new(), Vec::<Option<Item>>::new());
        for item in parse(&text)? {
            let (name, count) = match item {
                Item::Call(name, count) => (name, count),
                Item::Cast(ty, _) => (ty, 1),
                leaf => {
                    if let Item::Column(name) = &leaf {
                        columns.entry(name.clone()).or_default();
                    }
                    stack.push(Some(leaf));
                    continue;
                }
            };
            let args = stack.split_off(stack.len() - count);
            let has_text = args.iter().any(|arg| matches!(arg, Some(Item::Literal(Value::Text(_)))));
            let meets_text = has_text && (!name.starts_with(char::is_alphabetic) || MEET.contains(&name.as_str()));
            for (at, arg) in args.iter().enumerate() {
                let Some(Item::Column(column)) = arg else { continue };
                let is_alike = at == 0 || ALIKE.contains(&name.as_str());
                let ty = if meets_text { Some(Type::Text) } else { first_argument(&name).filter(|_| is_alike) };
                columns[column] = columns[column].or(ty);
            }
            stack.push(None);
        }
        let is_decimal = |token: &Token| matches!(token, Token::Number(digits, _) if digits.contains('.') && !digits.contains(['e', 'E']));
        let mut followed = tokens.iter().zip(tokens.iter().skip(1).chain([&Token::EOF]));
        let has_decimal = followed.any(|(token, next)| is_decimal(token) && !matches!(next, Token::Word(_)));
        let columns = columns.into_iter().map(|(name, ty)| (name, ty.unwrap_or(Type::Float))).collect();
        Ok(Self { text, columns, divides_decimals: has_decimal && tokens.contains(&Token::Div) })
    }
}

/// Beside operators, the functions whose arguments have the type of a literal among them.
const MEET: [&str; 7] = ["in", "between", "coalesce", "nvl", "ifnull", "nullif", "case of"];
/// The functions whose arguments all have the first one's type.
const ALIKE: [&str; 7] = ["and", "or", "concat", "concat_ws", "datediff", "months_between", "div"];

fn is(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}

fn is_space(token: &Token) -> bool {
    matches!(token, Token::Whitespace(_))
}

fn name(token: &Token) -> Option<String> {
    if let Token::Word(word) = token { Some(word.value.replace("``", "`")) } else { None }
}

fn written(tokens: &[Token]) -> String {
    tokens.iter().map(Token::to_string).collect()
}

fn trim(tokens: &[Token]) -> &[Token] {
    let start = tokens.iter().position(|token| !is_space(token)).unwrap_or(tokens.len());
    &tokens[start..tokens.iter().rposition(|token| !is_space(token)).map_or(start, |last| last + 1)]
}

/// The parts between the separators that are outside brackets, and aren't the end of `is distinct from`.
fn split(tokens: &[Token], is_separator: impl Fn(&Token) -> bool) -> Vec<&[Token]> {
    let (mut depth, mut follows_distinct) = (0, false);
    let parts = tokens.split(|token| {
        depth += i64::from(*token == Token::LParen) - i64::from(*token == Token::RParen);
        let divides = depth == 0 && !follows_distinct && is_separator(token);
        follows_distinct = is(token, Keyword::DISTINCT) || (follows_distinct && is_space(token));
        divides
    });
    parts.map(trim).collect()
}
