//! Seeded pages, for the tests that compare our answers with another library's.

use fastrand::Rng;

/// A few dozen elements, numbered by their `id`.
pub fn page(random: &mut Rng) -> String {
    let (mut page, mut open) = (String::from("<!doctype html><body>"), Vec::new());
    for id in 0..random.usize(5..50) {
        let tag = ["x", "y", "z"][random.usize(..3)];
        let attributes = ["", " class=k", " class='j k' n=1", " n=2 lang=EN-us", " N=3 type=A"];
        page += &format!("<{tag} id=e{id}{}>", attributes[random.usize(..attributes.len())]);
        open.push(tag);
        while random.u8(..5) < 3 {
            page += ["", "", "1", "2", " a  b ", "<!--c-->"][random.usize(..6)];
            page.extend(open.pop().map(|tag| format!("</{tag}>")));
        }
    }
    page
}
