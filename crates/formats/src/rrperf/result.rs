//! The result files that rocRoller's clients write, in any dialect.

use super::Request;
use crate::yaml::{self, Node};
use model::record::{Failure, Measurement, Status, Subject};

/// One result. A file holds one, or one for each size of a Tensile config.
pub struct Document {
    pub request: Request,
    launches_ns: Vec<f64>,
    /// The client writes in place, so a crash or a full disk leaves the start of a file.
    whole: bool,
}

pub fn read_results(text: &str) -> Result<Vec<Document>, Failure> {
    let invalid = |message: String| Failure::new(Status::Invalid, message);
    let documents = yaml::parse_all(text).map_err(|cause| {
        invalid(format!(
            "the result file is damaged at line {}: {}",
            cause.line, cause.message
        ))
    })?;
    let closed = text
        .trim_end()
        .strip_suffix("...")
        .is_some_and(|body| body.ends_with(['\n', '\r']));
    let read = |root: &Node| {
        let mut request = Request::default();
        let mut launches_ns = Vec::new();
        flatten(root, &mut request, &mut launches_ns);
        let count = |name| request.count(name);
        let expected =
            count("numRuns").or_else(|| count("numOuter")?.checked_mul(count("numInner")?));
        let all_there = expected == Some(launches_ns.len() as u64)
            && (request.is_codegen() || request.get("correct").is_some());
        let whole = closed || request.is_tensile_result() || (all_there && text.ends_with('\n'));
        Document {
            request,
            launches_ns,
            whole,
        }
    };
    let documents: Vec<_> = documents
        .iter()
        .filter(|root| root.entries().is_some())
        .map(read)
        .collect();
    if documents.is_empty() {
        Err(invalid("the result file is empty".into()))
    } else {
        Ok(documents)
    }
}

/// Later keys win, as they do when rrperf merges the records.
fn flatten(node: &Node, request: &mut Request, launches_ns: &mut Vec<f64>) {
    for entry in node.entries().unwrap_or_default() {
        let value = &entry.value;
        let part = |name| value.get(name).and_then(Node::text).unwrap_or("0");
        let text = match (&*entry.key, value.list()) {
            ("kernelExecute", samples) => {
                *launches_ns = samples
                    .unwrap_or_default()
                    .iter()
                    .map(|sample| sample.number().unwrap_or(f64::NAN))
                    .collect();
                continue;
            }
            ("swizzleTileSize", None) if value.entries().is_some() => {
                format!("{}x{}/{}x{}", part("m"), part("k"), part("n"), part("l"))
            }
            (_, Some(items)) => items
                .iter()
                .filter_map(Node::text)
                .collect::<Vec<_>>()
                .join(","),
            _ if value.entries().is_some() => {
                flatten(value, request, launches_ns);
                continue;
            }
            _ => match value.scalar() {
                Some(yaml::Scalar::Bool(flag)) => flag.to_string(),
                Some(yaml::Scalar::Int(number)) => number.to_string(),
                _ => value.text().unwrap_or_default().to_owned(),
            },
        };
        request.0.insert(entry.key.to_string(), text);
    }
}

impl Document {
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    pub fn measurement(&self, subject: Subject) -> Result<Measurement, Failure> {
        let request = &self.request;
        if request.get("correct") == Some("false") {
            let error = request
                .get("rnorm")
                .map(|norm| format!(" (relative error {norm})"));
            return Err(Failure::new(
                Status::Incorrect,
                format!("the client's answer was wrong{}", error.unwrap_or_default()),
            ));
        }
        if !self.whole {
            return Err(Failure::new(
                Status::Invalid,
                "the result file is cut short",
            ));
        }
        let mut measurement = Measurement::timed(subject, request.timing(), &self.launches_ns)?;
        measurement.checked = request.get("checked") == Some("true");
        let count = |name| request.count(name).map(|count| count as f64);
        let resources = [
            (
                "registers",
                count("vgprCount").map(|vgprs| vgprs + count("agprCount").unwrap_or(0.0)),
            ),
            ("vgprs", count("vgprCount")),
            ("agprs", count("agprCount")),
            ("sgprs", count("sgprCount")),
            ("shared_bytes", count("ldsBytes")),
        ];
        measurement.profile.values.extend(
            resources
                .into_iter()
                .filter_map(|(key, value)| Some((key.into(), value?))),
        );
        if request.is_tensile_result() {
            measurement
                .kernels
                .extend(request.get("path").map(str::to_owned));
        }
        Ok(measurement)
    }
}
