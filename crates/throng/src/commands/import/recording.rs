//! Importing what was recorded or collected, as one scenario.

use std::path::Path;

use throng_model::{Diagnostic, Exit, Source};
use throng_report::say;
use throng_report::text::{counted, line};
use throng_sources::Kind;
use throng_sources::recording::{
    Imported, Journey, Settings, import_postman, read_curl, read_har, write,
};
use url::Url;

use crate::flags::bad_options;
use crate::output::save;
use crate::recordings;

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Recordings")]
pub struct RecordingFlags {
    /// Keep images, styles and scripts as steps
    #[arg(long)]
    assets: bool,
    /// Leave out the requests to this domain
    #[arg(long = "skip-host", value_name = "DOMAIN")]
    skipped_hosts: Vec<String>,
    /// Replace the scenario if it exists, with any edits in it
    #[arg(long)]
    overwrite: bool,
}

impl RecordingFlags {
    pub fn check(&self, output: &Path) -> Result<(), Diagnostic> {
        let refusal = bad_options(format!("{} exists", output.display()))
            .help("choose another name, or replace it with --overwrite");
        if output.metadata().is_ok_and(|file| file.len() > 0) && !self.overwrite {
            Err(refusal)
        } else {
            Ok(())
        }
    }

    /// `kept_as` is the id of a recording that is beside the store already.
    pub fn import(
        &self,
        (source, kind): (&Source, Kind),
        environment: Option<&Source>,
        (output, base): (&Path, Option<Url>),
        kept_as: Option<String>,
    ) -> Result<Exit, Diagnostic> {
        let recording =
            (kind == Kind::Har).then(|| kept_as.clone().unwrap_or_else(throng_hub::new_id));
        let folder = format!("{}-files", output.file_stem().unwrap_or_default().display());
        let settings = Settings { base, assets: self.assets, recording, folder };
        let imported = match kind {
            Kind::Har => write(&Journey::new(read_har(source)?, &self.skipped_hosts), &settings),
            Kind::Curl => write(&Journey::of_requests(read_curl(source)?), &settings),
            _ => import_postman(source, environment, &settings)?,
        };
        if imported.steps == 0 {
            return Err(Diagnostic::new(
                Exit::Incomplete,
                format!("{} holds no page or call", source.name),
            )
            .help("--assets keeps other requests too"));
        }
        if !std::fs::read_to_string(output)
            .is_ok_and(|old| without_id(&old) == without_id(&imported.text))
        {
            self.check(output)?;
        }
        let raw = settings
            .recording
            .filter(|_| kept_as.is_none())
            .map(|id| Ok::<_, Diagnostic>(recordings::path(&recordings::folder()?, &id)));
        let beside = imported
            .files
            .iter()
            .map(|(path, content)| (output.with_file_name(path), &content[..]));
        for (path, content) in
            raw.transpose()?.map(|path| (path, source.text.as_bytes())).into_iter().chain(beside)
        {
            save(path, content)?;
        }
        save(output, imported.text.as_bytes())?;
        tell(&imported, output);
        if imported.text.contains('\u{fffd}') {
            throng_report::terminal::console::warn(
                "a request has letters that were not saved in UTF-8; look for \u{fffd}",
            );
        }
        Ok(Exit::Passed)
    }
}

fn without_id(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with("# throng: recording ")).collect()
}

fn tell(imported: &Imported, output: &Path) {
    say!(
        "Wrote {}: {}, {}",
        output.display(),
        counted(imported.steps as u64, "step"),
        counted(imported.captures.len() as u64, "capture")
    );
    for same in imported.captures.chunk_by(|one, other| one.1 == other.1).take(30) {
        say!(
            "  {} gives {}",
            line(&same[0].1),
            same.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
        );
    }
    imported.notes.iter().for_each(|note| say!("{}", line(note)));
    say!(
        "Next: throng run {}{}",
        output.display(),
        imported.secrets.iter().map(|name| format!(" --secret {name}=...")).collect::<String>()
    );
}
