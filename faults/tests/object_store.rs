//! With no fault on, the simulated store passes `object_store`'s own integration tests.

use object_store::integration::*;
use stocktake_faults::{Quirks, Sim};

#[tokio::test]
async fn behaves_like_any_object_store() {
    let paged = Quirks { page_size: Some(2), strict_delete: true, ..Quirks::default() };
    for quirks in [Quirks::default(), paged] {
        let sim = Sim::new(1_800_000_000_000_000, quirks, None);
        let store = sim.handle().store(0);
        put_get_delete_list(&*store).await;
        get_opts(&*store).await;
        list_uses_directories_correctly(&*store).await;
        list_with_delimiter(&*store).await;
        list_with_offset_exclusivity(&*store).await;
        rename_and_copy(&*store).await;
        copy_if_not_exists(&*store).await;
        copy_rename_nonexistent_object(&*store).await;
        stream_get(&*store).await;
        put_opts(&*store, true).await;
        put_get_attributes(&*store).await;
        multipart_race_condition(&*store, true).await;
        multipart_out_of_order(&*store).await;
        let missing = get_nonexistent_object(&*store, None).await;
        assert!(matches!(missing, Err(object_store::Error::NotFound { .. })));
    }
}
