//! Finds the events in a file, which may be several traces that were joined.

use super::event::Event;
use crate::json_stream::{JsonStream, Result};
use std::io::Read;

/// What a file holds, in order.
pub(super) enum Part<'a> {
    /// With its text.
    Event(Event, &'a [u8]),
    EndOfTrace,
}

pub(super) fn read(
    file: impl Read,
    mut take: impl FnMut(Part) -> std::result::Result<(), String>,
) -> Result {
    let mut stream = JsonStream::new(file, "trace").with_mending();
    let mut events = |stream: &mut JsonStream<_>| {
        stream.array(|stream| {
            let (event, text) = stream.value_with_text()?;
            take(Part::Event(event, text)).map_err(|cause| stream.mistake(cause))
        })?;
        take(Part::EndOfTrace).map_err(|cause| stream.mistake(cause))
    };
    while let Some(first) = stream.next_byte()? {
        if first == b'[' {
            events(&mut stream)?;
            continue;
        }
        if first != b'{' {
            return Err(stream.mistake(
                "the trace has ended, and what follows is no trace; give each file with a --suite of its own",
            ));
        }
        let mut is_past_events = false;
        let walked = stream.object(|stream, key| {
            if key != "traceEvents" {
                return stream.skip_value();
            }
            is_past_events = false;
            events(stream).inspect(|()| is_past_events = true)
        });
        match walked {
            Ok(()) if is_past_events => {}
            Ok(()) => {
                return Err(stream.mistake(
                    "it has no `traceEvents`; write it with the profiler's export_chrome_trace",
                ));
            }
            // The profiler does not escape the file's name, which comes last. Nothing there is needed.
            Err(_) if is_past_events && !stream.rest_holds(b"\"ph\"") => break,
            Err(mistake) => return Err(mistake),
        }
    }
    Ok(())
}
