//! What hipprof and nsys share: a trace of the whole command, or of each worker of a launcher.

use super::{Flag, Kind, Options, Profiler, Target};
use model::error::Result;
use model::text;
use system::files;
use system::process::Job;

pub(super) const HONOURS: &[Flag] = &[
    Flag::ProfilerPath,
    Flag::ProfilerArg,
    Flag::TraceKernel,
    Flag::PerWorker,
    Flag::StartPaused,
];
const WORKER: &str = "worker.sh";
const SESSION_VARIABLE: &str = "HIPPROF_SESSION_ID";

/// The tool's arguments, given the output directory and a name for the session.
type Arguments = fn(&Options, &str, &str) -> Vec<String>;

pub(super) struct Tracer {
    program: String,
    options: Options,
    arguments: Arguments,
}

impl Tracer {
    pub fn open(kind: &Kind, options: &Options, arguments: Arguments) -> Result<Box<dyn Profiler>> {
        Ok(Box::new(Self {
            program: kind.locate(options)?,
            options: options.clone(),
            arguments,
        }))
    }

    fn words(&self, dir: &str, session: &str) -> Vec<String> {
        [
            vec![self.program.clone()],
            (self.arguments)(&self.options, dir, session),
            self.options.profiler_arg.clone(),
        ]
        .concat()
    }

    /// The launcher starts this in place of Python, once for each rank.
    fn worker_script(&self, target: &Target) -> String {
        let given = target
            .job
            .env
            .get("PYTHON_EXEC")
            .cloned()
            .or_else(|| std::env::var("PYTHON_EXEC").ok());
        let python = text::shell_join([given.unwrap_or_else(|| "python3".into())]);
        let ranks: Vec<_> = self.options.ranks.iter().map(u32::to_string).collect();
        let chosen = if ranks.is_empty() {
            "*".into()
        } else {
            ranks.join("|")
        };
        // Control characters force quotes around a word, inside which they then become variables.
        let command = text::shell_join(self.words("\u{1}", "\u{2}"));
        let command = command
            .replace('\u{1}', r#"'"$out"'"#)
            .replace('\u{2}', &format!(r#"'"${SESSION_VARIABLE}"'"#));
        format!(
            "#!/bin/sh\n\
             case ${{RANK:-na}} in {chosen}) ;; *) exec {python} \"$@\" ;; esac\n\
             host=$(uname -n)\n\
             out={}/${{host}}_global${{RANK:-na}}_local${{LOCAL_RANK:-na}}_pid$$\n\
             export {SESSION_VARIABLE}=gemmprof_${{host}}_rank${{RANK:-na}}_pid$$\n\
             mkdir -p \"$out\" && exec {command} {python} \"$@\"\n",
            target.dir.display()
        )
    }
}

impl Profiler for Tracer {
    fn version(&self) -> Option<String> {
        super::version_of(&self.program)
    }

    fn passes(&self, target: &Target) -> Vec<Job> {
        let session = format!(
            "gemmprof_{}_{}",
            std::process::id(),
            files::name(&target.dir)
        );
        let mut job = target.job.clone();
        if self.options.per_worker {
            let worker = files::word(target.dir.with_file_name(WORKER));
            job.env.insert("PYTHON_EXEC".into(), worker);
        } else {
            job = target.wrapped(self.words(&files::word(&target.dir), &session));
            job.env.insert(SESSION_VARIABLE.into(), session);
        }
        vec![job]
    }

    fn prepare(&self, target: &Target) -> Result<()> {
        if self.options.per_worker {
            files::write_new(
                &target.dir.with_file_name(WORKER),
                &self.worker_script(target),
                0o777,
            )?;
        }
        files::create_dir(&target.dir)
    }
}
