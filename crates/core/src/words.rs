//! Counts and names, as a reader wants them.

/// As in "1,024".
pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// As in "1,024 rows".
pub fn amount(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// Whether a character would break a line, or steer a terminal.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Text that stays on one line.
pub fn printable(text: &str) -> String {
    let mut line = String::new();
    text.chars().for_each(|c| if is_unprintable(c) { line.extend(c.escape_default()) } else { line.push(c) });
    line
}
