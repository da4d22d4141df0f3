//! Demand, size and misses in the terminal, one above the other.

use super::timeline::{Column, Timeline};
use crate::terminal::age;

/// With the margin, that fits in 80.
pub(super) const COLUMNS: u16 = 70;
const MARGIN: usize = 8;
const MOST_MARKS: i64 = 6;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub(super) fn draw(timeline: &Timeline) -> String {
    let (highest, (axis, labels)) = (timeline.highest(), axis(timeline));
    let mut lines = vec!["Demand: the most claims in one build time".to_owned()];
    lines.extend(bars(timeline, 4, highest, |column| column.demand));
    lines.push("Size".into());
    lines.extend(bars(timeline, 4, highest, |column| column.size));
    lines.push("Misses: claims that waited".into());
    lines.extend(bars(timeline, 2, timeline.most_misses(), |column| column.misses));
    lines.push(format!("{:MARGIN$}└{axis}", ""));
    lines.push(format!("{:MARGIN$} {labels}", ""));
    lines.push(format!("{:MARGIN$} UTC, {} to a column", "", age(timeline.step)));
    lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// The line and its labels. A label is left out if it would touch the last.
fn axis(timeline: &Timeline) -> (String, String) {
    let marks = timeline.marks(MOST_MARKS);
    let (mut line, mut labels) = (String::new(), String::new());
    for column in 0..timeline.columns.len() {
        let mark = marks.iter().find(|(at, _)| (0.0..1.0).contains(&(at - column as f64)));
        match mark.filter(|_| labels.is_empty() || labels.len() < column) {
            Some((_, label)) => {
                line.push('┬');
                labels = format!("{labels:column$}{label}");
            }
            None => line.push('─'),
        }
    }
    (line, labels)
}

/// Heights round up, so that no value but zero is blank.
fn bars(timeline: &Timeline, rows: usize, top: usize, value: impl Fn(&Column) -> usize) -> Vec<String> {
    let heights: Vec<_> =
        timeline.columns.iter().map(|column| (value(column) * 8 * rows).div_ceil(top.max(1))).collect();
    let line = |row: usize| {
        let scale = if row + 1 == rows { format!("{top} ┤") } else { "│".into() };
        let cells: String = heights.iter().map(|height| EIGHTHS[height.saturating_sub(8 * row).min(8)]).collect();
        format!("{scale:>width$}{cells}", width = MARGIN + 1)
    };
    (0..rows).rev().map(line).collect()
}
