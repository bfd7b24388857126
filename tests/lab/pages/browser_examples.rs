//! Whole journeys as Lab's documentation writes them, each on a site that is right and on one that is not.

use std::fs;
use std::path::Path;

use super::{FIXTURES, browser, html};
use crate::support::{ALLOW_LOCALHOST, Folder, Reply, Server};

fn shop(is_right: bool) -> Server {
    Server::start(move |request| {
        let page = match (request.path.as_str(), is_right) {
            ("/", true) => {
                "<title>Example Shop</title><header aria-label='GitHub mirror'><h1>Shop</h1></header>
                 <style>.HeaderMenu a { display: none } .HeaderMenu-details:hover a { display: block }</style>
                 <div class=HeaderMenu><div class=HeaderMenu-details>Menu<a href=/features>Features</a></div></div>
                 <ul><li class=product-item><a href=/tea>Tea</a></ul><p class=loading>Loading</p>
                 <script>setTimeout(() => document.querySelector('.loading').outerHTML = '<p class=button>Go', 100)</script>"
            }
            ("/", false) => {
                "<title>Parked</title><div class='HeaderMenu HeaderMenu-details'><a href=/features>More</a></div>
                 <ul><li class=product-item><a href=/tea>Tea</a></ul><p class=loading>Loading</p>"
            }
            ("/features", true) => "<nav class=IconNav><a> Actions </a><a>Packages</a></nav>",
            ("/features", false) => "<nav class=IconNav></nav>",
            ("/tea", _) => {
                "<button class=add-to-cart onclick='setTimeout(() => this.className = `cart-confirmation`, 50)'>Add</button>
                 <a class=checkout-btn href=/checkout>Pay</a>"
            }
            ("/checkout", true) => "<p class=cart-item>Tea<p class=total-price>$4",
            ("/checkout", false) => "<p class=total-price>$0",
            ("/users.json", true) => r#"[{"name": "Ada"}]"#,
            _ => return Reply::new(404, "[]"),
        };
        html(200, page)
    })
}

#[test]
#[ignore = "needs a browser"]
fn journeys_pass_on_the_right_site_and_fail_on_a_wrong_one() {
    let folder = Folder::new();
    let mut names = Vec::new();
    for entry in fs::read_dir(Path::new(FIXTURES).join("journeys")).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        folder.write(&name, fs::read(entry.path()).unwrap());
        names.push(name);
    }
    let tests: Vec<_> =
        names.iter().map(String::as_str).filter(|name| *name != "title.fql").collect();
    assert_eq!(tests.len(), 8);
    for (is_right, passed, failed) in [(true, &tests[..], &[][..]), (false, &[], &tests)] {
        let site = shop(is_right);
        let flags = [
            &browser::flag(),
            ALLOW_LOCALHOST,
            "--concurrency=3",
            &format!("--param=url:{}", site.url),
            "--param=pageTimeout:20000",
            "--param=selector:h1",
        ];
        folder.run(&[&flags, &tests[..]].concat()).reports(passed, failed);
    }
}
