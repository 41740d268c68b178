//! The part of a grid that fits a summary: some settings go across, some go down, and the rest are
//! as in each operation's best point.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::figures::most_decimals;
use super::{NO_VALUE, SCREEN_WIDTH, shown};
use crate::analysis::best::Ranking;
use crate::analysis::columns::{Column, Kind};
use crate::analysis::figure::Figure;
use crate::analysis::line::Line;
use crate::model::axis::Axis;
use crate::model::metric::Better;
use crate::model::prose::counted;
use crate::model::value::Value;
use crate::output::Report;
use crate::output::block::{Priority, Table, TableColumn};
use crate::output::settings::Settings;
use crate::output::shade::Scale;

/// For a row's name such as `write, 8 threads`, and the marks of the best.
const RESERVED_WIDTH: usize = 18;
/// These get their places first.
const PREFERRED: [Axis; 3] = [Axis::BlockSize, Axis::QueueDepth, Axis::Threads];

pub struct HeatMap {
    pub table: Table<'static>,
    pub legend: String,
}

/// The points of one operation in one direction.
struct Group<'a> {
    name: String,
    figure: Figure,
    lines: Vec<Line<'a>>,
    /// The best point, if that is among them and sound.
    best: Option<usize>,
}

#[derive(Default)]
struct Places<'a> {
    across: Vec<&'a Column>,
    down: Option<&'a Column>,
    held: Vec<&'a Column>,
}

struct Cell {
    text: String,
    /// `None` where it has no figure of a drive.
    shade: Option<f64>,
}

type Key = Vec<Value>;

impl HeatMap {
    /// `None` where no setting varies. Each operation has a row, even beyond `most_rows`.
    pub fn of(
        report: &Report,
        rankings: &[Ranking],
        settings: &Settings,
        most_rows: usize,
    ) -> Option<Self> {
        let points = &report.selection.points;
        let groups = rankings.iter().flat_map(|it| Group::all(points, it)).collect_vec();
        let figures = || groups.iter().flat_map(Group::figures);
        let metric = groups.first()?.figure.metric;
        let decimals = most_decimals(metric, figures());
        let spell = |figure: f64| match figure {
            10.0.. => format!("{figure:.*}", decimals.min(usize::from(figure < 100.0))),
            _ => format!("{figure:.decimals$}"),
        };
        let widest = figures().map(|figure| spell(figure).len()).fold(4, usize::max);
        let most_across = ((SCREEN_WIDTH - RESERVED_WIDTH) / (widest + 2)).max(1);
        let places = Places::of(settings, points, most_across, most_rows / groups.len())?;

        let mut rows = Vec::new();
        for group in &groups {
            rows.extend(group.rows(&places, &spell));
        }
        let mut across = BTreeMap::<&Key, f64>::new();
        for (key, cell) in rows.iter().flat_map(|(_, cells)| cells) {
            let top = across.entry(key).or_default();
            *top =
                top.max(if cell.text.starts_with('*') { 2.0 } else { cell.shade.unwrap_or(0.0) });
        }
        let is_cut = across.len() > most_across;
        let fastest = across.into_iter().sorted_by(|left, right| right.1.total_cmp(&left.1));
        let across: BTreeSet<_> = fastest.take(most_across).map(|(key, _)| key).collect();

        let names = places.across.iter().map(|column| column.name.replace('_', " ")).collect_vec();
        let (names, labels) = (as_strs(&names), rows.iter().map(|(name, _)| name.clone()));
        let mut columns = vec![TableColumn::of_cells(&names, Priority::Key, labels).of_text()];
        for key in across {
            let cells = || rows.iter().map(|(_, cells)| cells.get(key));
            let texts = cells().map(|cell| cell.map_or(NO_VALUE.into(), |it| it.text.clone()));
            let heading = key.iter().map(shown).collect_vec();
            let mut column = TableColumn::of_cells(&as_strs(&heading), Priority::Normal, texts);
            column.shades = cells().map(|cell| cell?.shade).collect();
            columns.push(column);
        }

        let has = |mark| rows.iter().flat_map(|it| it.1.values()).any(|it| it.text.contains(mark));
        let is_fresh = rankings.iter().any(|ranking| ranking.best.fresh.is_some());
        let held = places.held.iter().map(|column| &column.name).join(", ");
        let legend = [
            Some(format!("The map is in {}.", metric.unit)),
            has('*').then(|| match is_fresh {
                true => "The best (*) was measured again for the figure above.".into(),
                false => "A * marks the best.".into(),
            }),
            has('?').then(|| "A ? marks a figure that may not be the drive's own.".into()),
            is_cut.then(|| "It shows only the best columns.".into()),
            (!held.is_empty()).then(|| format!("All cells have the best point's {held}.")),
        ];
        let table = Table { title: None, columns, length: rows.len() };
        Some(Self { table, legend: legend.into_iter().flatten().join(" ") })
    }
}

fn as_strs(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

impl<'a> Places<'a> {
    fn of(settings: &'a Settings, points: &[Line], across: usize, down: usize) -> Option<Self> {
        let mut varying = settings.varying.iter().collect_vec();
        varying.retain(|column| column.kind != Kind::Axis(Axis::Op) && !column.is_result());
        // `auto` has an engine for each path, which would only make empty cells.
        let pairs =
            |line: &Line| [Axis::Io, Axis::Engine].map(|it| line.first().setting(it).clone());
        let engines = BTreeSet::from_iter(points.iter().map(pairs));
        if engines.iter().tuple_windows().all(|(one, next)| one[0] != next[0]) {
            varying.retain(|column| column.kind != Kind::Axis(Axis::Engine));
        }
        let place =
            |column: &Column| PREFERRED.iter().position(|it| column.kind == Kind::Axis(*it));
        varying.sort_by_key(|column| place(column).unwrap_or(PREFERRED.len()));
        let (mut places, mut room) = (Self::default(), [across, down]);
        for column in varying {
            let count = points.iter().map(|line| column.flat(line)).collect::<BTreeSet<_>>().len();
            if count < 2 {
                continue;
            } else if places.across.is_empty() || (count <= room[0] && places.across.len() < 2) {
                places.across.push(column);
                room[0] /= count;
            } else if count <= room[1] && places.down.is_none() {
                places.down = Some(column);
            } else {
                places.held.push(column);
            }
        }
        Some(places).filter(|places| !places.across.is_empty())
    }
}

impl<'a> Group<'a> {
    fn all(points: &[Line<'a>], ranking: &Ranking) -> Vec<Self> {
        let (figure, way) = (ranking.figure, ranking.figure.direction);
        let mut by_op = BTreeMap::<_, Vec<_>>::new();
        for line in points.iter().filter(|line| line.direction.is_none_or(|own| own == way)) {
            if let Some(log) = line.logs_in(way).next() {
                by_op.entry(log.op_facing(way).to_string()).or_default().push(line.side(way));
            }
        }
        let best = ranking.is_sound().then_some(ranking.best.line.point);
        by_op.into_iter().map(|(name, lines)| Self { name, figure, lines, best }).collect()
    }

    fn figures(&self) -> impl Iterator<Item = f64> {
        self.lines.iter().filter_map(|line| line.figure(self.figure))
    }

    /// The best point, or else the one with the best figure.
    fn top(&self) -> &Line<'a> {
        let sign = if self.figure.metric.better == Better::Higher { 1.0 } else { -1.0 };
        let score = |line: &Line| match line.figure(self.figure) {
            _ if Some(line.point) == self.best => f64::INFINITY,
            figure => figure.map_or(f64::NEG_INFINITY, |figure| sign * figure),
        };
        self.lines.iter().max_by(|a, b| score(a).total_cmp(&score(b))).expect("it has lines")
    }

    fn rows(
        &self,
        places: &Places,
        spell: &dyn Fn(f64) -> String,
    ) -> Vec<(String, BTreeMap<Key, Cell>)> {
        let key = |columns: &[&Column], line: &Line| -> Key {
            columns.iter().map(|column| column.flat(line)).collect()
        };
        let is_sound = |line: &&Line| line.flaw(self.figure).is_none();
        let sound = self.lines.iter().filter(is_sound).filter_map(|it| it.figure(self.figure));
        let (scale, held) =
            (Scale::of(sound, self.figure.metric.better), key(&places.held, self.top()));
        let mut rows = BTreeMap::<_, BTreeMap<_, _>>::new();
        for line in self.lines.iter().filter(|line| key(&places.held, line) == held) {
            let (text, shade) = match line.figure(self.figure) {
                None if line.is_failed() => ("fail".into(), None),
                None => (NO_VALUE.into(), None),
                Some(figure) if !is_sound(&line) => (format!("?{}", spell(figure)), None),
                Some(figure) => {
                    let mark = if Some(line.point) == self.best { "*" } else { "" };
                    (format!("{mark}{}", spell(figure)), Some(scale.share(figure)))
                }
            };
            let cells = rows.entry(key(places.down.as_slice(), line)).or_default();
            cells.insert(key(&places.across, line), Cell { text, shade });
        }
        let name = |down: Key| {
            let each = places.down.iter().zip(down).map(|(column, value)| match value {
                Value::Count(count) if column.kind == Kind::Axis(Axis::Threads) => {
                    counted(count as usize, "thread")
                }
                other => format!("{} {}", column.name.replace('_', " "), shown(&other)),
            });
            [self.name.clone()].into_iter().chain(each).join(", ")
        };
        rows.into_iter().map(|(down, cells)| (name(down), cells)).collect()
    }
}
