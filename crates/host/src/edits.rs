//! Changes to the preprocessed text, gathered in any order and applied at once.
//!
//! Text that no edit touches keeps its line, by markers, and its column. Edits at one place take
//! effect in the order they were made, except that declarations go first and replaced text last.

use crate::codes;
use kilnfort_syntax::{Diagnostic, Form, Location, Source, Span, Tree};

pub struct Edits<'t> {
    tree: &'t Tree,
    edits: Vec<Edit>,
}

struct Edit {
    span: Span,
    change: Change,
    is_declaration: bool,
}

enum Change {
    /// Part of the statement that the edit lies in.
    Inline(String),
    /// Whole statements, which messages place on the line of this offset.
    Lines(Vec<String>, u32),
}

/// The empty span before `span`.
pub fn start_of(span: Span) -> Span {
    Span { end: span.start, ..span }
}

/// The empty span after `span`.
pub fn end_of(span: Span) -> Span {
    Span { start: span.end, ..span }
}

pub fn contains(outer: Span, inner: Span) -> bool {
    outer.source == inner.source && outer.start <= inner.start && inner.end <= outer.end
}

/// Such a generated line fills the first six columns itself.
pub fn is_labelled(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_digit())
}

impl<'t> Edits<'t> {
    pub fn new(tree: &'t Tree) -> Self {
        Self { tree, edits: Vec::new() }
    }

    /// How many edits have been made.
    pub fn count(&self) -> usize {
        self.edits.len()
    }

    /// Replaces whole tokens within one statement, or inserts at an empty span.
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.edits.push(Edit { span, change: Change::Inline(text.into()), is_declaration: false });
    }

    /// Removes whole tokens from `statement`, leaving no line with only a continuation mark.
    pub fn remove(&mut self, span: Span, statement: Span) {
        let before = self.tree.token_spans(Span { end: span.start, ..statement });
        let after = self.tree.token_spans(Span { start: span.end, ..statement });
        let widened = match (before.last(), after.first()) {
            (_, Some(next)) => Span { end: next.start, ..span },
            (Some(previous), None) => Span { start: previous.end, ..span },
            (None, None) => return self.replace_statements(span, Vec::new()),
        };
        self.replace(widened, " ");
    }

    /// Removes the items that are not kept from a list in `statement`, with their commas. One must stay.
    pub fn remove_items(&mut self, items: &[(Span, bool)]) {
        let last_kept = items.iter().rposition(|(_, kept)| *kept).expect("one item stays");
        for pair in items[..=last_kept].windows(2).filter(|pair| !pair[0].1) {
            self.replace(Span { end: pair[1].0.start, ..pair[0].0 }, "");
        }
        if let Some((last, _)) = items[last_kept + 1..].last() {
            self.replace(Span { start: items[last_kept].0.end, ..*last }, "");
        }
    }

    /// Replaces whole statements, or inserts between two at an empty span.
    pub fn replace_statements(&mut self, span: Span, lines: Vec<String>) {
        self.insert_for(span, span, lines);
    }

    /// As [`Self::replace_statements`], with lines that belong to the statement at `owner`.
    pub fn insert_for(&mut self, span: Span, owner: Span, lines: Vec<String>) {
        if !lines.is_empty() || span.start < span.end {
            self.edits.push(Edit { span, change: Change::Lines(lines, owner.start), is_declaration: false });
        }
    }

    /// Inserts declarations, ahead of any other edit at `place`.
    pub fn declare(&mut self, place: Span, owner: Span, lines: Vec<String>) {
        if !lines.is_empty() {
            self.edits.push(Edit { span: place, change: Change::Lines(lines, owner.start), is_declaration: true });
        }
    }

    /// The edited text with line markers.
    pub fn apply(mut self) -> Result<String, Diagnostic> {
        self.edits.sort_by_key(|edit| (edit.span.start, !edit.is_declaration, edit.span.end));
        if let Some(pair) = self.edits.windows(2).find(|pair| pair[0].span.end > pair[1].span.start) {
            return Err(codes::INTERNAL
                .error(pair[1].span, "internal error: two rewrites of this statement overlap")
                .with_cure("split it into simpler statements, and please report it"));
        }
        let source = &self.tree.source;
        let mut writer = Writer { source, output: String::new(), next: None, line: None, position: 0 };
        for edit in &self.edits {
            writer.copy_up_to(edit.span.start as usize);
            match &edit.change {
                Change::Inline(text) => writer.inline(text, edit.span),
                Change::Lines(lines, owner) => writer.lines(lines, *owner, edit.span),
            }
            if edit.span.start < edit.span.end {
                writer.skip_empty_continuation();
            }
        }
        writer.copy_up_to(source.text.len());
        writer.end_line();
        // gfortran 12's run-time errors name the file of the last marker.
        writer.next = None;
        writer.mark(&source.locate(0));
        Ok(writer.output)
    }
}

struct Writer<'s> {
    source: &'s Source,
    output: String,
    /// Where gfortran will take the next line to be, if no marker says otherwise.
    next: Option<Location>,
    /// The line being built, and the offset that gives it its place.
    line: Option<(String, u32)>,
    /// How much of the source has been copied or replaced.
    position: usize,
}

impl Writer<'_> {
    fn copy_up_to(&mut self, end: usize) {
        while self.position < end {
            let rest = &self.source.text[self.position..end];
            let piece = rest.split_inclusive('\n').next().unwrap_or(rest);
            self.current_line().push_str(piece.trim_end_matches('\n'));
            self.position += piece.len();
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    /// A directive may end in `&` and a line that is only `!$acc&`, both outside its span. The `&` must not become code.
    fn skip_empty_continuation(&mut self) {
        let rest = &self.source.text[self.position..];
        let Some(after) = rest.trim_start_matches([' ', '\t']).strip_prefix('&') else { return };
        let next = after.lines().skip(1).map(str::trim).find(|line| !line.is_empty());
        let next = next.and_then(|line| line.strip_prefix("!$")?.split('!').next());
        if next
            .and_then(|line| line.trim_end().strip_suffix('&'))
            .is_some_and(|it| it.trim().eq_ignore_ascii_case("acc"))
        {
            self.position += rest.len() - after.len();
        }
    }

    fn inline(&mut self, text: &str, span: Span) {
        let old = &self.source.text[span.range()];
        let width = if old.contains('\n') { 0 } else { old.chars().count() };
        self.current_line().push_str(&format!("{text:width$}"));
        self.position = span.end as usize;
    }

    fn lines(&mut self, lines: &[String], owner: u32, span: Span) {
        self.end_line();
        for line in lines {
            self.line = Some((if is_labelled(line) { line.clone() } else { format!("      {line}") }, owner));
            self.end_line();
        }
        self.position = span.end as usize;
    }

    /// A line that resumes after inserted statements is indented to its original column.
    fn current_line(&mut self) -> &mut String {
        let (text, position) = (&self.source.text, self.position);
        let resume = || {
            let before = text[..position].rsplit('\n').next().unwrap_or_default();
            (before.chars().map(|c| if c == '\t' { c } else { ' ' }).collect(), position as u32)
        };
        &mut self.line.get_or_insert_with(resume).0
    }

    fn end_line(&mut self) {
        let Some((mut line, offset)) = self.line.take() else { return };
        let indent = line.len() - line.trim_start().len();
        let is_continuation_mark = indent == 5 && self.source.options.form != Form::Free;
        if line[indent..].starts_with(';') && !is_continuation_mark {
            line.replace_range(indent..=indent, " ");
        }
        let place = self.source.locate(offset);
        if line.trim().is_empty() && !self.is_next(&place) {
            return;
        }
        self.mark(&place);
        self.output.push_str(&line);
        self.output.push('\n');
        self.next = Some(Location { line: place.line + 1, ..place });
    }

    fn is_next(&self, place: &Location) -> bool {
        self.next.as_ref().is_some_and(|next| next.line == place.line && next.file == place.file)
    }

    fn mark(&mut self, place: &Location) {
        if self.is_next(place) {
            return;
        }
        let in_same_file = self.next.as_ref().is_some_and(|next| next.file == place.file);
        self.output += &if in_same_file { format!("# {}\n", place.line) } else { place.line_marker() };
    }
}
