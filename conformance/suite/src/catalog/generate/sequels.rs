//! Which acts follow on from which.

use crate::catalog::Act;

/// Whether `next` acts on what `last` leaves behind. Without a lean towards such pairs, few
/// editions would get through more than two stages of their life.
pub fn is_sequel(last: &Act, next: &Act) -> bool {
    use Act::*;
    let sends_again = matches!(next, Resend { .. } | ReplayRegistration { .. });
    let takes_down = matches!(next, Cancel { .. } | Expunge { .. });
    let releases = matches!(next, Release { .. } | ReleaseDue);
    let reads = matches!(next, Read | Fetch { .. });
    match last {
        Send { inbox: true, .. } => matches!(next, ReleaseJob | Send { inbox: true, .. }),
        Resend { inbox: true, .. } | ReplayRegistration { .. } => matches!(next, ReleaseJob),
        Send { .. } | Resend { .. } | Publish { release_in: Some(_), .. } => {
            takes_down
                || releases
                || matches!(
                    next,
                    SupersedePending { .. } | Send { .. } | Rollback { .. } | Withdraw { .. }
                )
        }
        ReleaseJob => takes_down || matches!(next, Export | Withdraw { .. }),
        Publish { .. } | Finish { .. } | Release { .. } | ReleaseDue => {
            reads
                || matches!(
                    (last, next),
                    (Publish { .. }, Finish { .. }) | (Finish { .. }, Repair { .. })
                )
                || matches!(
                    next,
                    Publish { .. } | Rollback { .. } | SetEmbargo { .. } | Discard { .. } | Export
                )
        }
        Begin { .. } => matches!(next, Finish { .. } | Discard { .. }),
        SetEmbargo { .. } => matches!(next, Publish { .. } | Repair { .. }),
        Rollback { .. } | Withdraw { .. } => {
            releases
                || matches!(
                    next,
                    Rollback { .. }
                        | Correct { .. }
                        | Reinstate { .. }
                        | Prune { .. }
                        | Expunge { .. }
                        | Export
                )
        }
        Cancel { .. } | SupersedePending { .. } | Expunge { .. } | Discard { .. } => {
            sends_again || matches!(next, Prune { .. } | Reinstate { .. } | Send { .. })
        }
        Prune { .. } => sends_again || reads || matches!(next, Prune { .. } | Send { .. }),
        Read => reads || matches!(next, Restore { .. } | Describe),
        Restore { .. } | Rebuild { .. } | DamageHint { .. } | DamageVersion { .. } => reads,
        _ => false,
    }
}
