//! The leads of a difference between two profiles, or two builds.

use crate::page::{Cell, Line, Page, Section, Tone};
use crate::{Report, sheet};
use model::metrics::causes::{Difference, Lead};
use model::text;

impl Report for Difference {
    fn page(&self) -> Page {
        let line = |lead: &Lead| {
            Line::new([
                Cell::maybe(lead.kernel.as_deref().map(|name| text::clip(name, 80))),
                Cell::maybe(lead.cause.map(|cause| cause.to_string())),
                Cell::of(&lead.text),
                Cell::maybe(lead.advice),
            ])
        };
        let columns = ["kernel", "cause", "evidence", "what to look at"];
        let leads = Section::table("Leads", columns, self.why.iter().map(line))
            .introduced("The strongest comes first. These are leads, not proof.");
        let facts = vec![
            ("Baseline", self.baseline_time_ns.map(text::duration)),
            ("Candidate", self.candidate_time_ns.map(text::duration)),
        ];
        let has_a_fault = self.why.iter().any(|lead| lead.advice.is_some());
        let tone = if has_a_fault {
            Tone::Warning
        } else {
            Tone::Plain
        };
        let (headline, sections) = (
            text::one_line(&self.explanation),
            vec![leads, super::warnings(&self.warnings)],
        );
        Page::new("gemmprof: difference", headline, tone, facts, sections)
    }

    fn json(&self) -> String {
        crate::json(self)
    }

    fn csv(&self) -> String {
        let row = |lead: &Lead| {
            vec![
                sheet::text(lead.kernel.as_deref().unwrap_or_default()),
                sheet::plain(lead.cause),
                lead.metric.into(),
                sheet::plain(Some(lead.baseline)),
                sheet::plain(Some(lead.candidate)),
                sheet::text(&lead.text),
            ]
        };
        let header = ["kernel", "cause", "metric", "baseline", "candidate", "text"];
        sheet::write(header, self.why.iter().map(row))
    }
}
