//! What limits a kernel, in words.

use super::{Figures, Ground, Rate, Reading, Rival};
use crate::text::{self, duration, number};
use std::fmt;

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(ground) = self.ground else {
            return f.write_str(&self.note);
        };
        match self.bound {
            Some(bound) => write!(f, "Bound by {}", bound.name())?,
            None => f.write_str("No bound is named")?,
        }
        let mut facts = Vec::from_iter(reason(ground));
        facts.extend(figures(&self.figures));
        write!(f, ": {}.", facts.join(", "))?;
        if !self.rivals.is_empty() {
            let rivals: Vec<_> = self.rivals.iter().map(rival).collect();
            write!(f, " Other candidates for the GEMM: {}.", rivals.join(", "))?;
        }
        Ok(())
    }
}

/// None where the figures say it all.
fn reason(ground: Ground) -> Option<String> {
    Some(match ground {
        Ground::NearARoof => return None,
        Ground::NoTime => "the profile has no kernel time".into(),
        Ground::Brief { time_ns } => format!("it lasts only {}", duration(time_ns)),
        Ground::MissingFigure => "a peak or a counter is missing".into(),
        Ground::FewWorkgroups { workgroups, units } => {
            format!("{workgroups:.0} workgroups for {units} units")
        }
        Ground::LowOccupancy { pct } => format!("occupancy {pct:.0}%"),
        Ground::FarFromBothRoofs => "though far from either roof".into(),
    })
}

fn figures(figures: &Figures) -> Vec<String> {
    let against_peak = |rate: Rate, scale: f64, unit: &str| {
        let (reached, peak) = (number(rate.reached / scale), number(rate.peak / scale));
        format!("{reached} of {peak} {unit} ({:.0}%)", 100.0 * rate.share())
    };
    let busiest = if figures.matrix_pct > figures.vector_pct {
        figures
            .matrix_pct
            .map(|pct| format!("matrix units {pct:.0}% busy"))
    } else {
        figures
            .vector_pct
            .map(|pct| format!("vector units {pct:.0}% busy"))
    };
    let intensity = figures.intensity.map(|intensity| match figures.ridge {
        Some(ridge) => format!(
            "{} FLOP/byte against a ridge at {}",
            number(intensity),
            number(ridge)
        ),
        None => format!("{} FLOP/byte", number(intensity)),
    });
    let facts = [
        figures
            .arithmetic
            .map(|rate| against_peak(rate, 1e3, "TFLOP/s")),
        figures.sm_throughput_pct.map(|pct| format!("SM {pct:.0}%")),
        figures
            .bandwidth
            .map(|rate| against_peak(rate, 1.0, "GB/s")),
        figures
            .dram_throughput_pct
            .map(|pct| format!("DRAM {pct:.0}%")),
        busiest,
        intensity,
    ];
    facts.into_iter().flatten().collect()
}

fn rival(rival: &Rival) -> String {
    let mut words = text::one_line(&text::clip(&rival.kernel, 60));
    if let Some(workgroups) = rival.workgroups {
        words += &format!(" in {workgroups:.0} workgroups");
    }
    if let Some(time_ns) = rival.time_ns {
        words += &format!(" ({})", duration(time_ns));
    }
    words
}
