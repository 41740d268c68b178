//! The output formats, and what each can show.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// The answer alone, which fits one screen.
    Summary,
    Table,
    /// The logs' own text, which `run` adds to its document.
    Log,
    Csv,
    Json,
    Markdown,
    Deepspeed,
    Html,
    Xlsx,
    Pkb,
    Prometheus,
}

impl Format {
    /// All but `Log`.
    pub const ALL: &[Self] = &[
        Self::Summary,
        Self::Table,
        Self::Csv,
        Self::Json,
        Self::Markdown,
        Self::Deepspeed,
        Self::Html,
        Self::Xlsx,
        Self::Pkb,
        Self::Prometheus,
    ];

    /// Those that render any document.
    pub fn general() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|format| !format.needs_logs())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Summary => "summary",
            Self::Table => "table",
            Self::Log => "log",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Markdown => "markdown",
            Self::Deepspeed => "deepspeed",
            Self::Html => "html",
            Self::Xlsx => "xlsx",
            Self::Pkb => "pkb",
            Self::Prometheus => "prometheus",
        }
    }

    /// An `--output` that ends in it needs no `--format`.
    pub fn extension(self) -> Option<&'static str> {
        match self {
            Self::Csv | Self::Json | Self::Html | Self::Xlsx => Some(self.name()),
            Self::Markdown => Some("md"),
            Self::Prometheus => Some("prom"),
            Self::Summary | Self::Table | Self::Log | Self::Deepspeed | Self::Pkb => None,
        }
    }

    /// Whether it exports saved logs line by line, and has no place for anything else.
    pub fn needs_logs(self) -> bool {
        matches!(self, Self::Deepspeed | Self::Pkb | Self::Prometheus)
    }

    /// Whether it shows a document's blocks. Repeats are then summarised by default.
    pub fn is_for_people(self) -> bool {
        !self.needs_logs() && !matches!(self, Self::Csv | Self::Json)
    }

    /// Whether it can show `--pivot`. The page and the summary have heat maps of their own.
    pub fn has_grids(self) -> bool {
        !self.needs_logs() && !matches!(self, Self::Html | Self::Summary)
    }

    /// Whether it is made to be passed on, and so names no serial number or server.
    pub fn is_redacted(self) -> bool {
        !matches!(self, Self::Summary | Self::Table | Self::Log | Self::Json)
    }

    /// Whether it names the machine and the command.
    pub fn stands_alone(self) -> bool {
        matches!(self, Self::Json | Self::Markdown | Self::Html | Self::Xlsx)
    }
}
