//! Routes that describe themselves, so that the OpenAPI document cannot miss one.

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::{Method, header};
use axum::routing::{MethodRouter, get, on};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{Hub, Problem};

/// A router, with the OpenAPI description of its API calls.
#[derive(Default)]
pub struct Routes {
    router: Router<Hub>,
    operations: Vec<Operation>,
    schemas: Map<String, Value>,
}

struct Operation {
    method: String,
    path: &'static str,
    description: Value,
}

impl Routes {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn route(mut self, path: &str, handler: MethodRouter<Hub>) -> Self {
        self.router = self.router.route(path, handler);
        self
    }

    pub fn page<T: 'static>(self, path: &str, handler: impl Handler<T, Hub>) -> Self {
        self.route(path, get(handler))
    }

    pub fn asset(self, path: &str, media_type: &'static str, content: impl Into<Bytes>) -> Self {
        let response = ([(header::CONTENT_TYPE, media_type)], content.into());
        self.page(path, async || response)
    }

    /// `call` is a method and a path. `takes`, `gives`, `lists`, `query` and `open`
    /// then describe this call.
    pub fn api<T: 'static>(
        mut self,
        call: &'static str,
        summary: &str,
        handler: impl Handler<T, Hub>,
    ) -> Self {
        let (method, path) = call.split_once(' ').expect("a method and a path");
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
        let problem = self.reference::<Problem>();
        let operation = json!({
            "summary": summary,
            "parameters": names.map(parameter).collect::<Vec<_>>(),
            "responses": {"200": {"description": "Done"}, "default": content("Why it was not done", problem)},
        });
        self.operations.push(Operation {
            method: method.to_lowercase(),
            path,
            description: operation,
        });
        let filter = method.parse::<Method>().ok().and_then(|method| method.try_into().ok());
        self.route(path, on(filter.expect("a common method"), handler))
    }

    /// As [`Self::api`], for a body of up to `largest` bytes.
    pub fn upload<T: 'static>(
        self,
        call: &'static str,
        summary: &str,
        largest: usize,
        handler: impl Handler<T, Hub>,
    ) -> Self {
        self.api(call, summary, handler.layer(DefaultBodyLimit::max(largest)))
    }

    pub fn takes<T: ToSchema>(mut self) -> Self {
        self.last()["requestBody"] = content("", self.reference::<T>());
        self.last()["requestBody"]["required"] = true.into();
        self
    }

    pub fn gives<T: ToSchema>(mut self) -> Self {
        self.last()["responses"]["200"] = content("Done", self.reference::<T>());
        self
    }

    pub fn lists<T: ToSchema>(mut self) -> Self {
        self.last()["responses"]["200"] =
            content("Done", json!({"type": "array", "items": self.reference::<T>()}));
        self
    }

    pub fn query(mut self, names: &[&str]) -> Self {
        let parameters = names
            .iter()
            .map(|name| json!({"name": name, "in": "query", "schema": {"type": "string"}}));
        self.last()["parameters"].as_array_mut().expect("each has parameters").extend(parameters);
        self
    }

    /// Marks the call as needing no token.
    pub fn open(mut self) -> Self {
        self.last()["security"] = json!([]);
        self
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.router = self.router.merge(other.router);
        self.operations.extend(other.operations);
        self.schemas.extend(other.schemas);
        self
    }

    pub fn description(&self) -> Value {
        let mut paths = json!({});
        for Operation { method, path, description } in &self.operations {
            paths[path][method] = description.clone();
        }
        json!({
            "openapi": "3.1.0",
            "info": {"title": "throng hub", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": paths,
            "components": {"schemas": self.schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        })
    }

    pub fn into_router(self) -> Router<Hub> {
        self.router
    }

    fn last(&mut self) -> &mut Value {
        &mut self.operations.last_mut().expect("an operation was added").description
    }

    fn reference<T: ToSchema>(&mut self) -> Value {
        let mut schemas = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut schemas);
        self.schemas.extend(schemas.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!({"$ref": format!("#/components/schemas/{}", T::name())})
    }
}

fn content(description: &str, schema: Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}
