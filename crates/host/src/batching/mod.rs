//! Marks each run of statements that launches many times and in which only the runtime can reach the device.
//!
//! Such a run is a *batch*; [`kilnfort_abi::batch`] says what the runtime may then do, and [`legality`] what a
//! batch may hold.

mod legality;

use crate::edits::end_of;
use crate::units::before_statement;
use crate::{Rewriter, openmp};
use kilnfort_abi::batch::{BEGIN, END};
use kilnfort_lower::Remark;
use kilnfort_sema::{Model, ScopeId};
use kilnfort_syntax::Span;
use kilnfort_syntax::ast::{Stmt, StmtKind};
use legality::{Judge, Summary};
use std::ops::Range;

pub struct Batching<'m> {
    /// Absent if nothing in the file launches.
    judge: Option<Judge<'m>>,
    /// Whether the statement being walked lies in a batch.
    is_open: bool,
}

impl<'m> Batching<'m> {
    pub fn new(model: &'m Model, options: &kilnfort_lower::Options) -> Self {
        Batching { judge: Judge::for_file(model, options), is_open: false }
    }
}

impl Rewriter<'_> {
    /// Calls `rewrite` with the index of each statement, and puts the ends of batches between them.
    pub(crate) fn in_batches(&mut self, scope: ScopeId, body: &[Stmt], mut rewrite: impl FnMut(&mut Self, usize)) {
        let mut batches = self.find_batches(scope, body).into_iter().peekable();
        for (index, stmt) in body.iter().enumerate() {
            if let Some(batch) = batches.peek().filter(|batch| batch.start == index) {
                self.remark_on_batch(&body[batch.clone()]);
                self.call_runtime(BEGIN, before_statement(stmt), stmt.head);
                self.batching.is_open = true;
            }
            rewrite(self, index);
            if batches.next_if(|batch| batch.end == index + 1).is_some() {
                self.call_runtime(END, end_of(stmt.span), stmt.head);
                self.batching.is_open = false;
            }
        }
    }

    /// Each starts and ends with a statement that launches.
    fn find_batches(&mut self, scope: ScopeId, body: &[Stmt]) -> Vec<Range<usize>> {
        let Batching { judge: Some(judge), is_open: false } = &mut self.batching else { return Vec::new() };
        let mut batches = Vec::new();
        let mut open: Option<(Range<usize>, Summary)> = None;
        let mut close = |open: Option<(_, Summary)>| batches.extend(open.filter(|it| it.1.gains()).map(|it| it.0));
        for (index, stmt) in body.iter().enumerate() {
            if open.is_none() && !legality::may_launch(stmt) {
                continue;
            }
            let summary = judge.statement(scope, stmt);
            self.remarks.extend(remark_on_obstacle(self.model, stmt, &summary));
            if !summary.fits_in_batch() || is_tied_to_directive(self.model, body, index) {
                close(open.take());
            } else if summary.launches() {
                let (range, total) = open.get_or_insert((index..index, Summary::default()));
                range.end = index + 1;
                total.add(summary);
            }
        }
        close(open);
        batches
    }

    fn call_runtime(&mut self, entry: &str, place: Span, owner: Span) {
        let name = entry.replacen("kf_", "kf__", 1);
        // A BLOCK straight after an OpenMP directive would be taken for the whole region.
        let lines = format!(
            "continue\nblock\ninterface\npure subroutine {name}() bind(C, name='{entry}')\nend subroutine\n\
             end interface\ncall {name}()\nend block"
        );
        self.edits.insert_for(place, owner, lines.lines().map(String::from).collect());
    }

    fn remark_on_batch(&mut self, batch: &[Stmt]) {
        let text = match batch {
            [Stmt { kind: StmtKind::Do(_), .. }] => "Launches in this loop are batched".into(),
            _ => {
                let end = end_of(batch[batch.len() - 1].span);
                format!("Launches from here to line {} are batched", self.model.locate(end).line)
            }
        };
        self.remarks.push(Remark { span: batch[0].head, text, negative: false });
    }
}

fn remark_on_obstacle(model: &Model, stmt: &Stmt, summary: &Summary) -> Option<Remark> {
    let (span, what) = summary.obstacle().filter(|_| matches!(stmt.kind, StmtKind::Do(_)) && summary.launches())?;
    let text = format!("Launches are not batched across iterations: line {} {what}", model.locate(span).line);
    Some(Remark { span: stmt.head, text, negative: true })
}

/// Whether nothing may come between a statement and the directive before it. gfortran's own are comments to us.
fn is_tied_to_directive(model: &Model, body: &[Stmt], index: usize) -> bool {
    let start = before_statement(&body[index]);
    let previous_line = model.tree(start).source.text[..start.start as usize].trim_end().rsplit('\n').next();
    let sentinel = previous_line.and_then(|line| line.trim_start().get(1..5));
    openmp::place(body, index).is_governed || sentinel.is_some_and(|it| it.eq_ignore_ascii_case("gcc$"))
}
