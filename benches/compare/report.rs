//! Targets, verdicts and Markdown tables.

use std::fmt::{self, Write};

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

impl Target {
    fn is_met_by(self, figure: f64) -> bool {
        match self {
            Self::AtLeast(bound) => figure >= bound,
            Self::AtMost(bound) => figure <= bound,
            Self::Under(bound) => figure < bound,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(formatter, "≥ {bound}"),
            Self::AtMost(bound) => write!(formatter, "≤ {bound}"),
            Self::Under(bound) => write!(formatter, "< {bound}"),
        }
    }
}

/// One result.
pub struct Row {
    /// `section/row`, which filters are matched against.
    pub name: String,
    /// What the target is about.
    pub figure: f64,
    pub target: Target,
    /// Whether lapsed had fewer hits than the peer, and so less work to do.
    pub void: bool,
    /// The columns after the verdict.
    pub details: Vec<String>,
}

impl Row {
    pub fn new(name: &str, figure: f64, target: Target, details: Vec<String>) -> Self {
        Self { name: name.to_owned(), figure, target, void: false, details }
    }

    pub fn is_met(&self) -> bool {
        !self.void && self.target.is_met_by(self.figure)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match (self.void, self.is_met()) {
            (true, _) => "**void**",
            (false, true) => "yes",
            (false, false) => "**no**",
        };
        let Self { name, figure, target, details, .. } = self;
        let decimals = if *figure < 100.0 { 2 } else { 0 };
        let details = details.join(" | ");
        write!(formatter, "| {name} | {figure:.decimals$} | {target} | {verdict} | {details} |")
    }
}

/// What heads a table.
pub struct Heading {
    pub title: &'static str,
    pub caption: &'static str,
    /// What [`Row::figure`] is.
    pub figure: &'static str,
    pub details: &'static [&'static str],
}

/// The results so far, printed as they come.
#[derive(Default)]
pub struct Report {
    pub markdown: String,
    pub rows: Vec<Row>,
    title: &'static str,
}

impl Report {
    pub fn line(&mut self, line: impl fmt::Display) {
        println!("{line}");
        writeln!(self.markdown, "{line}").expect("a string takes any write");
    }

    pub fn add(&mut self, heading: &Heading, row: Row) {
        let Heading { title, caption, figure, details } = *heading;
        if self.title != title {
            self.title = title;
            self.line(format_args!("\n### {title}\n\n{caption}\n"));
            self.line(format_args!("| row | {figure} | target | met | {} |", details.join(" | ")));
            self.line(format_args!("|---|--:|--:|---|{}", "--:|".repeat(details.len())));
        }
        self.line(&row);
        self.rows.push(row);
    }

    pub fn conclude(&mut self) {
        let short: Vec<_> =
            self.rows.iter().filter(|row| !row.is_met()).map(|row| row.name.clone()).collect();
        let (met, all) = (self.rows.len() - short.len(), self.rows.len());
        self.line(format_args!("\n### Summary\n\n{met} of {all} rows meet their target."));
        if !short.is_empty() {
            self.line(format_args!("These do not: {}.", short.join("; ")));
        }
    }
}

/// A cell with lapsed's figure and the peer's.
pub fn both([ours, theirs]: [f64; 2], decimals: usize) -> String {
    format!("{ours:.decimals$} / {theirs:.decimals$}")
}

/// A cell with both hit ratios, in percent.
pub fn hit_ratios(ratios: [Option<f64>; 2]) -> String {
    match ratios {
        [Some(ours), Some(theirs)] => both([ours * 100.0, theirs * 100.0], 1),
        _ => "–".to_owned(),
    }
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    f64::midpoint(figures[(figures.len() - 1) / 2], figures[figures.len() / 2])
}

/// Each round's measurements of lapsed and of the peer.
pub struct Rounds<T>(pub Vec<[T; 2]>);

impl<T> Rounds<T> {
    pub fn medians(&self, figure: impl Fn(&T) -> f64) -> [f64; 2] {
        [0, 1].map(|side| median(self.0.iter().map(|round| figure(&round[side]))))
    }

    /// The median of lapsed's figure over the peer's, and a cell with the least and the greatest.
    pub fn ratio(&self, figure: impl Fn(&T) -> f64) -> (f64, String) {
        let ratios = || self.0.iter().map(|[ours, theirs]| figure(ours) / figure(theirs));
        let (least, greatest) = (ratios().fold(f64::MAX, f64::min), ratios().fold(0.0, f64::max));
        (median(ratios()), format!("{least:.2}–{greatest:.2}"))
    }
}
