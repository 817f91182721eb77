//! Every function and operator by name: the arguments that it takes, and what it lowers to.

mod calendar;
mod logic;
mod number;
mod text;
mod time;

use std::ops::RangeInclusive;

use super::builder::{Builder, Term};
use crate::error::{Error, Result, did_you_mean};
use crate::types::Type;

type Lower = fn(&mut Builder, &[Term]) -> Result<Term>;

/// A function's names (divided by `,`), how many arguments it takes, and its lowering.
pub struct Entry(&'static str, RangeInclusive<usize>, Lower);

const MANY: usize = usize::MAX;

const UNFIXED: &str = "rand,randn,random,randstr,uniform,uuid,shuffle,now,current_date,curdate,current_time,\
    current_timestamp,localtimestamp,current_timezone,current_user,monotonically_increasing_id,spark_partition_id,\
    input_file_name";

const MANY_ROWS: &str = "any,any_value,approx_count_distinct,avg,collect_list,collect_set,corr,count,count_if,\
    dense_rank,every,first,first_value,lag,last,last_value,lead,max,max_by,mean,median,min,min_by,mode,ntile,\
    percent_rank,percentile,percentile_approx,rank,row_number,std,stddev,stddev_pop,stddev_samp,sum,var_pop,var_samp,\
    variance";

fn entries() -> impl Iterator<Item = &'static Entry> {
    [logic::ENTRIES, number::ENTRIES, text::ENTRIES, calendar::ENTRIES, time::ENTRIES].into_iter().flatten()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    entries().flat_map(|entry| entry.0.split(','))
}

fn lists(names: &str, name: &str) -> bool {
    names.split(',').any(|listed| listed == name)
}

pub fn find(name: &str) -> Result<&'static Entry> {
    entries().find(|entry| lists(entry.0, name)).ok_or_else(|| {
        if let Some(error) = unfixed(name) {
            error
        } else if lists(MANY_ROWS, name) {
            Error::recipe(format!(
                "`{name}` reads many rows, and an expression sees one. Use the `window` or `aggregate` step, or \
                 `greatest` and `least` within a row."
            ))
        } else if name.starts_with(char::is_alphabetic) {
            Error::recipe(format!("There is no function `{name}`.{}", did_you_mean(name, names())))
        } else {
            Error::recipe(format!("There is no operator `{name}`."))
        }
    })
}

/// What a column most likely is, if it is the first argument of this function.
pub fn first_argument(name: &str) -> Option<Type> {
    let is_in = |entries: &[Entry]| entries.iter().any(|entry| lists(entry.0, name));
    match name {
        "and" | "or" | "not" | "if" | "case" => Some(Type::Boolean),
        "div" | "&" | "|" | "^" | "make_date" | "from_unixtime" => Some(Type::Integer),
        _ if name.starts_with("timestamp_") => Some(Type::Integer),
        _ if is_in(text::ENTRIES) || name.starts_with("to_") || name.starts_with("try_to_") => Some(Type::Text),
        _ => (is_in(calendar::ENTRIES) || is_in(time::ENTRIES)).then_some(Type::Timestamp),
    }
}

/// The refusal of a function whose result would differ between runs, if `name` is one.
pub fn unfixed(name: &str) -> Option<Error> {
    lists(UNFIXED, &name.to_lowercase()).then(|| not_fixed(name))
}

fn not_fixed(name: &str) -> Error {
    Error::recipe(format!(
        "`{name}` isn't fixed by the row, so the same input would give other numbers in another run. Pass the value \
         in as a column, or write it as a literal."
    ))
}

pub fn call(builder: &mut Builder, name: String, args: &[Term]) -> Result<Term> {
    let Entry(_, counts, lower) = find(&name)?;
    if !counts.contains(&args.len()) {
        let expected = match (*counts.start(), *counts.end()) {
            (1, 1) => "1 argument".into(),
            (least, MANY) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        return Err(Error::recipe(format!("`{name}` takes {expected}, and is given {}.", args.len())));
    }
    builder.function = name.trim_end_matches(" of").into();
    lower(builder, args)
}
