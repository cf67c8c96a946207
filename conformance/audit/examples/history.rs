//! Writes a large catalog to time `stocktake audit` on. `docs/audit.md` has the results.
//!
//! `history FOLDER PRODUCTS VERSIONS RELEASE` seals every product in version 1. Each later version
//! seals a new edition of the next RELEASE products.

#[allow(dead_code)]
#[path = "../tests/audit/stored.rs"]
mod stored;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, products, versions, release] = arguments.as_slice() else {
        return Err("give FOLDER PRODUCTS VERSIONS RELEASE".into());
    };
    let [products, versions, release] = [products, versions, release].map(|n| n.parse::<u32>());
    let (products, versions, release) = (products?, versions?, release?);
    if products == 0 || release > products {
        return Err("RELEASE cannot be more than PRODUCTS, which cannot be 0".into());
    }
    // This fails if it exists, so that no catalog is ever written over.
    std::fs::create_dir(folder)?;
    let mut catalog = stored::Stored::create(folder.into());
    let mut made = 0;
    for version in 0..versions {
        for _ in 0..if version == 0 { products } else { release } {
            let product = (10_100_000 + made % products).to_string();
            made += 1;
            let previous = made.saturating_sub(products);
            if previous > 0 {
                catalog.set(&product, previous, "superseded");
            }
            catalog.add(&product, made, previous, "live");
        }
        catalog.commit("seal");
    }
    Ok(())
}
