//! Rounding to decimal places. As in Spark, a float is rounded as it is written: 2.675 is a tie.

use std::cmp::Ordering;
use std::io::Write;

use super::map;
use crate::column::Column;

/// Powers of ten up to here are exact floats.
const EXACT_PLACES: u32 = 22;

pub fn apply(column: &Column, places: i32, to_even: bool, out: &mut Column) {
    let Column::Floats(out) = out else {
        return map(column.integers(), out.integers_mut(), |n| {
            (i128::from(n?.signum()) * round_whole(n?.unsigned_abs(), places.unsigned_abs(), to_even)).try_into().ok()
        });
    };
    let power = 10u128.pow(places.unsigned_abs().min(EXACT_PLACES)) as f64;
    let (up, down) = if places < 0 { (1.0, power) } else { (power, 1.0) };
    map(column.floats(), out, |x| {
        let (size, below) = (x.abs(), (x.abs() * up / down).floor());
        let rounded = if !x.is_finite() {
            return x;
        } else if below < 1e14 && places.unsigned_abs() <= EXACT_PLACES {
            // With so few digits, a float is written as the tie only if it is the float nearest to the tie.
            let tie = (below + 0.5) * down / up;
            let goes_up = size > tie || (size == tie && !(to_even && below as i64 % 2 == 0));
            (below + f64::from(u8::from(goes_up))) * down / up
        } else {
            round_digits(size, places, to_even)
        };
        rounded.copysign(x) + 0.0
    });
}

/// `n` to a multiple of ten to the power of `zeros`.
fn round_whole(n: u64, zeros: u32, to_even: bool) -> i128 {
    let (n, step) = (i128::from(n), 10i128.pow(zeros.min(30)));
    let goes_up = match (n % step * 2).cmp(&step) {
        Ordering::Equal => !to_even || n / step % 2 == 1,
        order => order == Ordering::Greater,
    };
    (n / step + i128::from(goes_up)) * step
}

/// Works on the shortest digits that read back as `size`.
fn round_digits(size: f64, places: i32, to_even: bool) -> f64 {
    let mut buffer = [0; 40];
    let (mantissa, exponent) = print(&mut buffer, format_args!("{size:e}")).split_once('e').expect("an exponent");
    let digits = mantissa.bytes().filter(u8::is_ascii_digit);
    let last_place = exponent.parse::<i32>().expect("an exponent") + 1 - digits.clone().count() as i32;
    let Ok(zeros) = u32::try_from(-places - last_place) else { return size };
    let rounded = round_whole(digits.fold(0, |n, digit| n * 10 + u64::from(digit - b'0')), zeros, to_even);
    print(&mut buffer, format_args!("{rounded}e{last_place}")).parse().expect("a number")
}

fn print<'a>(buffer: &'a mut [u8], number: std::fmt::Arguments) -> &'a str {
    let mut cursor = std::io::Cursor::new(buffer);
    cursor.write_fmt(number).expect("room for a number");
    let length = cursor.position() as usize;
    str::from_utf8(&cursor.into_inner()[..length]).expect("digits")
}
