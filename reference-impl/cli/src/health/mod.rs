//! The commands that look a catalog over. They never write to it, and unless asked they name no
//! edition that is not public.

mod doctor;
mod folder;
mod status;
mod verify;

use clap::Args;
pub use doctor::Doctor;
use refcat_catalog::health::Fault;
pub use status::Status;
pub use verify::VerifyCatalog;

#[derive(Args, Clone, Copy)]
struct Discretion {
    /// Name the damaged files of editions that are not public, and quote damaged documents
    #[arg(long)]
    show_embargoed: bool,
}

impl Discretion {
    fn apply<'a>(self, faults: impl IntoIterator<Item = &'a mut Fault>) {
        for fault in faults.into_iter().filter(|_| !self.show_embargoed) {
            *fault = fault.clone().conceal();
        }
    }
}

/// A line for each of the first faults. The JSON has them all.
fn fault_lines(faults: &[Fault]) -> impl Iterator<Item = String> {
    const SHOWN_MAX: usize = 50;
    let more = faults.len().checked_sub(SHOWN_MAX).filter(|more| *more > 0);
    let shown = faults.iter().take(SHOWN_MAX).map(|fault| format!("  {}", fault.message));
    shown.chain(more.map(|more| format!("  and {more} more, which --json lists")))
}
