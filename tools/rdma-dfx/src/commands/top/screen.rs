// SPDX-License-Identifier: GPL-2.0

//! `top` on a terminal.

use std::{
    io,
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc,
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use ratatui::{
    crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers},
    layout::{Constraint, Layout},
    style::Stylize,
    text::{Line, Text},
    DefaultTerminal, Frame,
};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{
    table::{self, Table},
    Watcher,
};
use crate::commands::cli::{self, Order};

/// The longest that a signal goes unnoticed.
const PATIENCE: Duration = Duration::from_millis(200);

struct View {
    order: Order,
    with_qps: bool,
    /// The first line that is shown, and how many fit.
    first: usize,
    page: usize,
}

impl View {
    /// Says whether to go on.
    fn take(&mut self, key: KeyEvent) -> bool {
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return false,
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Char('r') => self.order = Order::Rate,
            KeyCode::Char('s') => self.order = Order::Resends,
            KeyCode::Char('t') => self.order = Order::Rtt,
            KeyCode::Char('w') => self.order = Order::Wait,
            KeyCode::Char('p') => self.with_qps = !self.with_qps,
            KeyCode::Up => self.first = self.first.saturating_sub(1),
            KeyCode::Down => self.first += 1,
            KeyCode::PageUp => self.first = self.first.saturating_sub(self.page),
            KeyCode::PageDown => self.first += self.page,
            KeyCode::Home => self.first = 0,
            KeyCode::End => self.first = usize::MAX / 2,
            _ => {}
        }
        true
    }

    fn draw(&mut self, frame: &mut Frame<'_>, table: &mut Table, trouble: Option<String>) {
        let rows = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(1),
        ];
        let [top, body, bottom] = Layout::vertical(rows).areas(frame.area());
        self.page = body.height.into();
        self.first = self
            .first
            .min(table.len(self.with_qps).saturating_sub(self.page));
        let lines = table
            .lines(self.order, self.with_qps)
            .skip(self.first)
            .take(self.page);
        let lines = lines.map(|(is_process, text)| match is_process {
            true => Line::raw(text).bold(),
            false => Line::raw(text),
        });
        let order = match self.order {
            Order::Rate => "rate",
            Order::Resends => "resends",
            Order::Rtt => "round trip",
            Order::Wait => "wait",
        };
        let keys = format!("By {order}.  r rate  s resends  t round trip  w wait  p QPs  q quit");
        frame.render_widget(Line::raw(table::heading()).reversed(), top);
        frame.render_widget(Text::from_iter(lines), body);
        frame.render_widget(Line::raw(trouble.unwrap_or(keys)).reversed(), bottom);
    }

    /// Shows one table until the next is due. Says whether to go on.
    fn show(
        &mut self,
        terminal: &mut DefaultTerminal,
        watcher: &Watcher,
        until: Instant,
        is_ending: &AtomicBool,
    ) -> io::Result<bool> {
        let mut table = watcher.table();
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            terminal.draw(|frame| self.draw(frame, &mut table, watcher.troubles().next()))?;
            let event = event::poll(left.min(PATIENCE))?
                .then(event::read)
                .transpose()?;
            if is_ending.load(Ordering::Relaxed)
                || matches!(event, Some(Event::Key(key)) if !self.take(key))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn refresh(terminal: &mut DefaultTerminal, mut watcher: Watcher, options: &cli::Top) -> Result<()> {
    // Dying at once would leave the terminal raw.
    let is_ending = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_ending.clone())?;
    }
    let mut view = View {
        order: options.sort,
        with_qps: !options.processes,
        first: 0,
        page: 0,
    };
    // The first table has no rates yet, and does not count.
    for _ in 0..=options.count.unwrap_or(u64::MAX) {
        watcher.look()?;
        let until = Instant::now() + options.interval;
        if !view
            .show(terminal, &watcher, until, &is_ending)
            .context("the terminal")?
        {
            break;
        }
    }
    Ok(())
}

/// Takes the terminal over until the user quits.
pub fn run(watcher: Watcher, options: &cli::Top) -> Result<()> {
    let terminal = ratatui::try_init().context("the terminal");
    let outcome = terminal.and_then(|mut terminal| refresh(&mut terminal, watcher, options));
    outcome.and(ratatui::try_restore().context("the terminal"))
}
