use kube::core::request::Error;

/// Makes a create fail on a field that the API server would drop. `PostParams` has no such option.
pub(crate) fn strictly(mut create: http::Request<Vec<u8>>) -> Result<http::Request<Vec<u8>>, Error> {
    let query = create.uri().query().unwrap_or_default();
    let uri = format!("{}?{query}&fieldValidation=Strict", create.uri().path()).parse::<http::Uri>();
    *create.uri_mut() = uri.map_err(|error| Error::BuildRequest(error.into()))?;
    Ok(create)
}
