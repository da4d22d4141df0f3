//! Demand, size and misses as a picture.

use std::fmt::Write;

use super::{
    report::Report,
    timeline::{Column, Timeline},
};
use crate::terminal::plain;

pub(super) const COLUMNS: u16 = 420;
const LEFT: f64 = 50.0;
const WIDTH: f64 = 840.0;
const MOST_MARKS: i64 = 8;
const DEMAND: &str = "#9ecae1";
const SIZE: &str = "#08519c";
const FIXED: &str = "#636363";
const MISSES: &str = "#d94801";

/// A band of the picture with a scale of its own.
#[derive(Clone, Copy)]
struct Panel {
    bottom: f64,
    height: f64,
    highest: usize,
}

impl Panel {
    fn y(self, value: usize) -> f64 {
        self.bottom - self.height * value as f64 / self.highest.max(1) as f64
    }

    /// A path that runs along the tops of the columns, from the axis and back to it.
    fn steps(self, timeline: &Timeline, value: impl Fn(&Column) -> usize) -> String {
        let (mut path, mut right) = (format!("M{LEFT} {}", self.bottom), 0);
        for level in timeline.columns.chunk_by(|one, other| value(one) == value(other)) {
            right += level.len();
            _ = write!(path, "V{:.1}H{:.1}", self.y(value(&level[0])), x(timeline, right as f64));
        }
        format!("{path}V{}", self.bottom)
    }

    fn axes(self) -> String {
        let scale = [0, self.highest].map(|value| text(LEFT - 6.0, self.y(value) + 4.0, "end", &value.to_string()));
        let line = format!("M{LEFT} {}v{}h{WIDTH}", self.bottom - self.height, self.height);
        format!(r##"<path d="{line}" fill="none" stroke="#999"/>{}"##, scale.concat())
    }
}

fn x(timeline: &Timeline, column: f64) -> f64 {
    LEFT + WIDTH * column / timeline.columns.len() as f64
}

/// Keeps words from being read as markup.
fn escape(words: &str) -> String {
    let words = plain(words).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escape(words))
}

pub(super) fn draw(name: &str, report: &Report, timeline: &Timeline) -> String {
    let fixed = report.best_fixed.size;
    let sizes = Panel { bottom: 270.0, height: 200.0, highest: timeline.highest().max(fixed) };
    let misses = Panel { bottom: 340.0, height: 50.0, highest: timeline.most_misses().max(1) };
    let title = format!("{name} {}", report.verdict());
    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 920 375" font-family="sans-serif" font-size="12">"#
            .into(),
        format!("<title>{}</title>", escape(&title)),
        r#"<rect width="920" height="375" fill="white"/>"#.into(),
        format!(r#"<g font-size="14">{}</g>"#, text(LEFT, 24.0, "start", &title)),
        format!(r#"<path d="{}" fill="{DEMAND}"/>"#, sizes.steps(timeline, |column| column.demand)),
        format!(
            r#"<path d="{}" fill="none" stroke="{SIZE}" stroke-width="1.5"/>"#,
            sizes.steps(timeline, |column| column.size)
        ),
        format!(r#"<path d="M{LEFT} {:.1}h{WIDTH}" stroke="{FIXED}" stroke-dasharray="5 4"/>"#, sizes.y(fixed)),
        format!(r#"<path d="{}" fill="{MISSES}"/>"#, misses.steps(timeline, |column| column.misses)),
        sizes.axes(),
        misses.axes(),
        text(LEFT + WIDTH, 50.0, "end", "Times in UTC"),
    ];
    for (offset, colour, words) in [
        (0.0, DEMAND, "Demand: the most claims in one build time"),
        (300.0, SIZE, "Size"),
        (380.0, FIXED, "Best fixed size"),
        (520.0, MISSES, "Misses: claims that waited"),
    ] {
        parts.push(format!(r#"<rect x="{}" y="40" width="12" height="12" fill="{colour}"/>"#, LEFT + offset));
        parts.push(text(LEFT + offset + 18.0, 50.0, "start", words));
    }
    for (column, label) in timeline.marks(MOST_MARKS) {
        parts.push(format!(r##"<path d="M{:.1} {}v5" stroke="#999"/>"##, x(timeline, column), misses.bottom));
        parts.push(text(x(timeline, column), 360.0, "middle", &label));
    }
    parts.join("\n") + "\n</svg>\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_stay_text() {
        assert!(super::text(0.0, 0.0, "end", "</text>&\u{1b}").ends_with(">&lt;/text&gt;&amp;\\u001b</text>"));
    }
}
