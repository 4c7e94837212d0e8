//! The page that uploads a file.

use maud::{Markup, html};

use crate::accounts::Access;
use crate::web::page::heading;

pub fn page(access: &Access) -> Markup {
    let content = html! {
        (heading("Import", html! {}))
        form.card.form data-upload=(access.call("POST", "imports")) {
            label.field { span { "File" } input type="file" name="file" required; small { "Up to 512 MB" } }
            dl.about {
                dt { "An application's log" } dd { "Its messages become cases, with personal data masked. The log itself is not kept." }
                dt { "A recording" } dd { "A HAR file, a Postman collection or curl commands become a flow." }
                dt { "A spec" } dd { "A WSDL or an OpenAPI file that refers to no other becomes a case for each operation." }
                dt { "A scenario or a table" } dd { "A .hurl or .csv file is added as it is." }
            }
            div.actions { button.primary { "Import" } }
            output role="alert" {}
        }
    };
    access.page("import", "Import", content)
}
