//! An interactive shell, through a pseudo-terminal. Only what the shell prints is recorded, so what is
//! typed without being shown, such as a password, never is.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use portable_pty::{CommandBuilder, PtySize};

use super::Tape;
use super::pipes::{self, Stream};
use crate::error::Result;
use crate::store::Recorder;

enum Event {
    Printed(Vec<u8>),
    Resized,
    /// Our own terminal has gone, or we are told to end.
    HungUp,
    Exited(u32),
}

/// Runs a shell until it exits, and returns its status.
pub fn shell(command: &[OsString], recorder: Result<Recorder>) -> io::Result<u32> {
    let pair = portable_pty::native_pty_system().openpty(size()).map_err(io::Error::other)?;
    let startup = tempfile::tempdir();
    let mut builder = CommandBuilder::from_argv(command.to_vec());
    builder.cwd(std::env::current_dir()?);
    // Without the marks it is still a shell, and still recorded.
    let _ = startup.as_ref().map(|folder| add_marks(&mut builder, folder.path()));
    let mut tape = Tape::new(recorder);
    tape.0.as_ref().inspect(|recorder| builder.env("LAZYCTX_TERMINAL", format!("terminals/{}", recorder.name)));
    let mut child = pair.slave.spawn_command(builder).map_err(|error| {
        tape.finish(Some(127), None);
        io::Error::new(io::ErrorKind::NotFound, error)
    })?;
    drop(pair.slave);

    let (sender, events) = mpsc::sync_channel(64);
    let (mut reader, mut writer) = (
        pair.master.try_clone_reader().map_err(io::Error::other)?,
        pair.master.take_writer().map_err(io::Error::other)?,
    );
    let (printed, exited, mut killer) = (sender.clone(), sender.clone(), child.clone_killer());
    watch_terminal(sender)?;
    let _raw = RawMode::enter();
    thread::spawn(move || copy_keys(&mut writer));
    thread::spawn(move || exited.send(Event::Exited(child.wait().map_or(1, |status| status.exit_code()))));
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = reader.read(&mut buffer)
            && printed.send(Event::Printed(buffer[..count].to_vec())).is_ok()
        {}
    });

    let (output, mut status, mut last_words) = (Stream::Out.open()?, None, 0);
    tape.append(size_code(size()).as_bytes());
    // A job in the background may keep the terminal open, so after the shell has gone, a silence ends it.
    while let Ok(event) = events.recv_timeout(if status.is_some() { Duration::from_millis(100) } else { Duration::MAX })
    {
        match event {
            Event::Printed(bytes) => {
                tape.append(&bytes);
                let _ = pipes::write_patiently(&output, &bytes);
                last_words += usize::from(status.is_some());
            }
            Event::Resized => {
                let _ = pair.master.resize(size());
                tape.append(size_code(size()).as_bytes());
            }
            Event::HungUp => drop(killer.kill()),
            Event::Exited(code) => status = Some(code),
        }
        if last_words > 128 {
            break;
        }
    }
    tape.finish(status.map(u32::cast_signed), None);
    Ok(status.unwrap_or(1))
}

fn copy_keys(writer: &mut dyn Write) -> io::Result<()> {
    let mut buffer = [0; 4096];
    while let count @ 1.. = io::stdin().read(&mut buffer)? {
        writer.write_all(&buffer[..count])?;
    }
    // A line editor loses an end of input that comes before it is ready, so it is sent until it is taken.
    loop {
        thread::sleep(Duration::from_millis(200));
        writer.write_all(b"\x04")?;
    }
}

fn size() -> PtySize {
    let (cols, rows) = io::stdin()
        .is_terminal()
        .then(crossterm::terminal::size)
        .and_then(io::Result::ok)
        .filter(|size| size.0 > 0)
        .unwrap_or((80, 24));
    PtySize { rows, cols, ..PtySize::default() }
}

/// xterm's code for a window's size. Playing the recording needs it, to know where lines wrapped.
fn size_code(size: PtySize) -> String {
    format!("\x1b[8;{};{}t", size.rows, size.cols)
}

#[cfg(unix)]
fn watch_terminal(events: mpsc::SyncSender<Event>) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGWINCH};
    let mut signals = signal_hook::iterator::Signals::new([SIGWINCH, SIGHUP, SIGINT, SIGTERM])?;
    let event = |signal| if signal == SIGWINCH { Event::Resized } else { Event::HungUp };
    thread::spawn(move || signals.forever().try_for_each(|signal| events.send(event(signal))));
    Ok(())
}

#[cfg(not(unix))]
fn watch_terminal(events: mpsc::SyncSender<Event>) -> io::Result<()> {
    let mut known = size();
    thread::spawn(move || {
        while std::mem::replace(&mut known, size()) == known || events.send(Event::Resized).is_ok() {
            thread::sleep(Duration::from_millis(250));
        }
    });
    Ok(())
}

/// Every key goes to the shell as it is typed, Ctrl-C too.
struct RawMode;

impl RawMode {
    fn enter() -> Option<Self> {
        (io::stdin().is_terminal() && crossterm::terminal::enable_raw_mode().is_ok()).then_some(Self)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

/// Has bash or zsh mark its prompts and statuses, after it has read the user's own start-up files.
fn add_marks(shell: &mut CommandBuilder, folder: &Path) -> io::Result<()> {
    let arguments = shell.get_argv().clone();
    let Some((program, options)) = arguments.split_first() else { return Ok(()) };
    match Path::new(program).file_stem().and_then(|name| name.to_str()) {
        Some("bash") if options.iter().all(|option| ["-l", "--login", "-i"].iter().any(|known| option == known)) => {
            let file = folder.join("bashrc");
            fs::write(&file, include_str!("startup/bashrc"))?;
            // A login shell would not read the file, so the file does what a login does.
            shell.env("LAZYCTX_LOGIN", if options.iter().any(|option| option != "-i") { "1" } else { "" });
            *shell.get_argv_mut() = vec![program.clone(), "--rcfile".into(), file.into(), "-i".into()];
        }
        Some("zsh") => {
            fs::write(folder.join(".zshenv"), include_str!("startup/zshenv"))?;
            shell.env("LAZYCTX_ZDOTDIR", std::env::var_os("ZDOTDIR").unwrap_or_default());
            shell.env("ZDOTDIR", folder);
        }
        _ => {}
    }
    Ok(())
}
