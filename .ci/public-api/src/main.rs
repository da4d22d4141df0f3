//! Prints the public items in a file of rustdoc's JSON.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("name a file of rustdoc's JSON")?;
    let builder = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).omit_auto_trait_impls(true);
    print!("{}", builder.build()?);
    Ok(())
}
