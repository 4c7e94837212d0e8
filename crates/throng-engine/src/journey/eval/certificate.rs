//! Reads the fields of a server's certificate, in the format that curl prints.

use std::net::IpAddr;

use base64::Engine;
use jiff::Timestamp;
use throng_model::syntax::CertificateField;
use x509_parser::extensions::GeneralName;
use x509_parser::x509::X509Name;

use super::Value;

/// One field of a certificate in DER. `None` if the field is absent or the certificate is invalid.
pub fn field(der: &[u8], field: CertificateField) -> Option<Value> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    let date = |time: x509_parser::time::ASN1Time| {
        Timestamp::from_second(time.timestamp()).ok().map(Value::Date)
    };
    Some(Value::text(match field {
        CertificateField::StartDate => return date(certificate.validity().not_before),
        CertificateField::ExpireDate => return date(certificate.validity().not_after),
        CertificateField::Subject => name(certificate.subject()),
        CertificateField::Issuer => name(certificate.issuer()),
        CertificateField::SerialNumber => {
            let bytes: Vec<_> =
                certificate.serial.to_bytes_be().iter().map(|byte| format!("{byte:02x}")).collect();
            bytes.join(":")
        }
        CertificateField::SubjectAltName => {
            let names = &certificate.subject_alternative_name().ok()??.value.general_names;
            names.iter().filter_map(alternative_name).collect::<Vec<_>>().join(", ")
        }
        CertificateField::Value => {
            let encoded = base64::engine::general_purpose::STANDARD.encode(der);
            let lines: Vec<_> =
                encoded.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
            format!(
                "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
                lines.join("\n")
            )
        }
    }))
}

fn name(name: &X509Name) -> String {
    let registry = x509_parser::objects::oid_registry();
    let parts = name.iter_attributes().filter_map(|part| {
        let key = x509_parser::objects::oid2abbrev(part.attr_type(), registry).ok()?;
        Some(format!(
            "{} = {}",
            if key == "Email" { "emailAddress" } else { key },
            part.as_str().ok()?
        ))
    });
    parts.collect::<Vec<_>>().join(", ")
}

fn alternative_name(name: &GeneralName) -> Option<String> {
    Some(match name {
        GeneralName::DNSName(name) => format!("DNS:{name}"),
        GeneralName::RFC822Name(address) => format!("email:{address}"),
        GeneralName::URI(uri) => format!("URI:{uri}"),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(*bytes).map(IpAddr::from);
            format!(
                "IP Address:{}",
                v4.or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from)).ok()?
            )
        }
        _ => return None,
    })
}
