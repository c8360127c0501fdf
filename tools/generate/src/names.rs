// SPDX-License-Identifier: GPL-2.0

//! The tables of Documentation/attributes.md and counters.md.

use diag::{
    column::{Column, Format},
    counts::{Count, Sight},
    field::{Field, Report, Shown, Visitor},
    manual::{
        note::{Devices, Note, Type},
        unlisted,
    },
    report::{CqReport, MrReport, QpReport, SrqReport},
    verbs::Access,
};

use crate::table::{quoted, section};

/// A row of a table: some names that share everything else.
struct Row {
    names: Vec<String>,
    value_type: Type,
    devices: &'static [Devices],
    meaning: &'static str,
}

impl Row {
    fn of_note(note: &Note) -> Result<Self, String> {
        Ok(Self {
            names: note.names.iter().map(ToString::to_string).collect(),
            value_type: note.value_type.ok_or(format!("{note:?} has no type"))?,
            devices: note.devices,
            meaning: note.meaning,
        })
    }

    fn of_count(count: Count, name: &str, devices: &'static [Devices]) -> Self {
        Self {
            names: vec![name.into()],
            value_type: Type::Count,
            devices,
            meaning: count.meaning(),
        }
    }

    /// Its names, its type, its devices and its meaning.
    fn cells(self) -> [String; 4] {
        let devices = self.devices.iter().map(|devices| match devices {
            Devices::All => "all",
            Devices::Rxe => "rxe",
            Devices::RxePackets => "rxe*",
            Devices::Hns => "hns",
            Devices::Mlx5 => "mlx5",
            Devices::Other => "other",
        });
        [
            quoted(self.names),
            format!("{:?}", self.value_type).to_lowercase(),
            devices.collect::<Vec<_>>().join(", "),
            self.meaning.trim().into(),
        ]
    }
}

/// Collects the rows of a report's attributes.
struct ReportRows {
    notes: &'static [Note],
    rows: Vec<Row>,
}

impl Visitor for ReportRows {
    fn field<T: Column>(&mut self, name: &'static str, field: Field, _: Option<T>) {
        if matches!(field.shown, Shown::Elsewhere(shown) if !shown.starts_with("drv_")) {
            return;
        }
        let Some(note) = self.notes.iter().find(|note| note.names == [name]) else {
            // Only the counts have no note of their own, since `Count` is their table.
            let counts = Count::attributes().filter(|&(_, attribute)| attribute == name);
            let rows = counts.map(|(count, _)| Row::of_count(count, name, &[Devices::RxePackets]));
            return self.rows.extend(rows);
        };
        let names = match T::FORMAT {
            Format::Ring => ["pi", "ci", "used"]
                .map(|end| format!("{name}_{end}"))
                .into(),
            Format::Rights => Access::ATTRIBUTES.map(|(name, _)| name.into()).into(),
            _ => vec![name.into()],
        };
        self.rows.push(Row {
            names,
            value_type: match T::FORMAT {
                Format::Number | Format::Ring | Format::Rights => Type::Number,
                Format::Count => Type::Count,
                Format::Hex32 | Format::Hex64 => Type::Hex,
                Format::Gid | Format::Word { .. } => Type::Text,
            },
            devices: note.devices,
            meaning: note.meaning,
        });
    }
}

fn report_rows<R: Report>(notes: &'static [Note]) -> Vec<Row> {
    let rows = Vec::new();
    let mut visitor = ReportRows { notes, rows };
    R::default().visit(&mut visitor);
    visitor.rows
}

/// The cells of these rows and then of the unlisted ones, with each "Likewise." in the row before.
fn table(rows: Vec<Row>, unlisted: &[Note]) -> Result<Vec<[String; 4]>, String> {
    let mut merged: Vec<Row> = Vec::new();
    for row in rows
        .into_iter()
        .map(Ok)
        .chain(unlisted.iter().map(Row::of_note))
    {
        let row = row?;
        match merged.last_mut() {
            _ if row.meaning.trim() != "Likewise." => merged.push(row),
            Some(last) if (last.value_type, last.devices) == (row.value_type, row.devices) => {
                last.names.extend(row.names);
            }
            _ => return Err(format!("{:?} is unlike the row before it", row.names)),
        }
    }
    Ok(merged.into_iter().map(Row::cells).collect())
}

/// The generated part of attributes.md.
pub fn attributes() -> Result<String, String> {
    let mut text = String::new();
    for (heading, rows, unlisted) in [
        ("QP", report_rows::<QpReport>(QpReport::NOTES), unlisted::QP),
        ("MR", report_rows::<MrReport>(MrReport::NOTES), unlisted::MR),
        ("CQ", report_rows::<CqReport>(CqReport::NOTES), unlisted::CQ),
        (
            "SRQ",
            report_rows::<SrqReport>(SrqReport::NOTES),
            unlisted::SRQ,
        ),
        ("PD", Vec::new(), unlisted::PD),
        ("ctx", Vec::new(), unlisted::CONTEXT),
        ("cm_id", Vec::new(), unlisted::CM_ID),
    ] {
        let columns = ["Name", "Type", "Driver", "Meaning"];
        text += &section(heading, "", columns, table(rows, unlisted)?);
    }
    Ok(text + "\n")
}

/// The generated part of counters.md.
pub fn counters() -> Result<String, String> {
    const COLUMNS: [&str; 3] = ["Name", "Driver", "Counts"];

    let rows = Count::counters(Sight::Packets).map(|(count, name)| {
        let is_on_hns = Count::counters(Sight::Failures).any(|(other, _)| other == count);
        match is_on_hns {
            true => Row::of_count(count, name, &[Devices::Rxe, Devices::Hns]),
            false => Row::of_count(count, name, &[Devices::RxePackets]),
        }
    });
    let of_ports = table(rows.collect(), unlisted::HNS_COUNTERS)?
        .into_iter()
        .map(|[names, _, devices, meaning]| [names, devices, meaning]);
    let of_sets = [
        quoted(Count::attributes().map(|(_, name)| format!("qp_{name}"))),
        "rxe*".into(),
        "As the [QP's attribute](attributes.md#qp) without `qp_`.".into(),
    ];
    let ports = section("Port counters", "", COLUMNS, of_ports);
    Ok(ports + &section("Counter sets", "", COLUMNS, [of_sets]) + "\n")
}
