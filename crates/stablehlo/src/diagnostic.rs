//! Errors that point into the text.

use std::fmt;

/// A place in the text. Both fields count from 1, and are 0 when they are not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The byte within the line.
    pub column: u32,
}

/// The class of a [`Diagnostic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The text says something wrong.
    Content,
    /// It nests too deeply.
    Depth,
    /// It needs more memory than there is.
    Memory,
}

/// What is wrong with a program, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<(Position, String, Fault)>);

impl Diagnostic {
    /// A diagnostic for the cause `message` at `position`.
    #[cold]
    pub fn new(position: Position, message: impl Into<String>) -> Self {
        Self(Box::new((position, message.into(), Fault::Content)))
    }

    pub(crate) fn with_fault(mut self, fault: Fault) -> Self {
        self.0.2 = fault;
        self
    }

    /// The class of the fault.
    pub fn fault(&self) -> Fault {
        self.0.2
    }

    /// Where the fault is.
    pub fn position(&self) -> Position {
        self.0.0
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// `FILE:LINE:COLUMN: cause`, followed by that part of `text` with a mark under the fault.
    pub fn render(&self, file: &str, text: &str) -> String {
        // A constant can make one line megabytes long.
        const CONTEXT: usize = 60;
        let Position { line, column } = self.position();
        if line == 0 {
            return format!("{file}: {}", self.message());
        }
        let heading = match column {
            0 => format!("{file}:{line}: {}", self.message()),
            _ => format!("{file}:{line}:{column}: {}", self.message()),
        };
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let source = text.lines().nth(line as usize - 1).unwrap_or("");
        if source.trim().is_empty() {
            return heading;
        }
        let at = source.floor_char_boundary((column as usize).saturating_sub(1));
        let start = source.floor_char_boundary(at.saturating_sub(CONTEXT));
        let end = source.floor_char_boundary(start + 2 * CONTEXT);
        let ellipsis = |cut| if cut { "..." } else { "" };
        let (before, after) = (ellipsis(start > 0), ellipsis(end < source.len()));
        let excerpt = source[start..end].replace(char::is_control, " ");
        let indent = before.len() + source[start..at].chars().count();
        let mark = if column == 0 { String::new() } else { format!("\n  | {:indent$}^", "") };
        format!("{heading}\n  | {before}{excerpt}{after}{mark}")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position() {
            Position { line: 0, .. } => f.write_str(self.message()),
            Position { line, column } => {
                write!(f, "line {line}, column {column}: {}", self.message())
            }
        }
    }
}

impl std::error::Error for Diagnostic {}
