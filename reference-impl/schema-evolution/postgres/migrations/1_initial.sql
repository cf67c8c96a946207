-- JSON is kept as text, because jsonb reorders keys, rewrites numbers and cannot hold \u0000.

CREATE TABLE principals (
    id bigint PRIMARY KEY,
    name text NOT NULL UNIQUE,
    admin boolean NOT NULL,
    grants text NOT NULL
);

CREATE TABLE tokens (
    id bigint PRIMARY KEY,
    principal_id bigint NOT NULL REFERENCES principals,
    sha256 text NOT NULL UNIQUE,
    scope text,
    bootstrap boolean NOT NULL,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON tokens (principal_id, id);

CREATE TABLE collections (
    id bigint PRIMARY KEY,
    name text NOT NULL UNIQUE,
    description text NOT NULL
);

CREATE TABLE templates (
    id bigint PRIMARY KEY,
    collection_id bigint NOT NULL REFERENCES collections,
    name text NOT NULL,
    description text NOT NULL,
    content_type text NOT NULL,
    template text NOT NULL,
    UNIQUE (collection_id, name)
);

CREATE TABLE classes (
    id bigint PRIMARY KEY,
    collection_id bigint NOT NULL REFERENCES collections,
    name text NOT NULL UNIQUE,
    description text NOT NULL,
    json_schema text,
    validate_schema boolean NOT NULL,
    computed_fields text NOT NULL,
    revision bigint NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    active_revision bigint NOT NULL,
    last_revision bigint NOT NULL CHECK (last_revision >= active_revision),
    object_epoch bigint NOT NULL,
    derived_generation bigint NOT NULL
);
CREATE INDEX ON classes (collection_id, id);

CREATE TABLE class_schema_revisions (
    class_id bigint REFERENCES classes DEFERRABLE INITIALLY DEFERRED,
    revision bigint CHECK (revision > 0),
    json_schema text CHECK (json_schema IS NOT NULL OR NOT validate_schema),
    validate_schema boolean NOT NULL,
    status text NOT NULL CHECK (status IN ('staged', 'active', 'retired', 'abandoned')),
    created_at timestamptz NOT NULL,
    created_by bigint,
    activated_at timestamptz CHECK ((activated_at IS NOT NULL) = (status IN ('active', 'retired'))),
    activation_policy text CHECK (activation_policy IN ('reject_incompatible', 'allow_pending')),
    PRIMARY KEY (class_id, revision)
);
CREATE UNIQUE INDEX one_active_revision ON class_schema_revisions (class_id) WHERE status = 'active';

CREATE TABLE class_schema_history (
    id bigint PRIMARY KEY,
    class_id bigint NOT NULL,
    action text NOT NULL,
    actor_id bigint,
    recorded_at timestamptz NOT NULL,
    snapshot text NOT NULL
);
CREATE INDEX ON class_schema_history (class_id, id);

CREATE TABLE objects (
    id bigint,
    class_id bigint REFERENCES classes,
    name text NOT NULL,
    description text NOT NULL,
    data text NOT NULL CHECK (data::json IS NOT NULL),
    revision bigint NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    PRIMARY KEY (class_id, id),
    -- The name leads, so that no plan for a range of ids can mistake this index for the other.
    UNIQUE (name, class_id)
);

CREATE TABLE object_schema_evidence (
    class_id bigint,
    object_id bigint,
    schema_revision bigint NOT NULL,
    object_revision bigint NOT NULL,
    valid boolean NOT NULL,
    validated_at timestamptz NOT NULL,
    PRIMARY KEY (class_id, object_id),
    FOREIGN KEY (class_id, object_id) REFERENCES objects (class_id, id) ON DELETE CASCADE
);

CREATE TABLE derived_values (
    class_id bigint,
    object_id bigint,
    generation bigint NOT NULL,
    object_revision bigint NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (class_id, object_id),
    FOREIGN KEY (class_id, object_id) REFERENCES objects (class_id, id) ON DELETE CASCADE
);

CREATE TABLE tasks (
    id bigint PRIMARY KEY,
    kind text NOT NULL
        CHECK (kind IN ('schema_validation', 'dependent_rebuild', 'import', 'backup', 'restore')),
    status text NOT NULL
        CHECK (status IN ('running', 'complete', 'failed', 'cancelled', 'superseded')),
    class_id bigint,
    submitted_by bigint,
    created_at timestamptz NOT NULL,
    finished_at timestamptz,
    claims bigint NOT NULL,
    lease_expires_at timestamptz,
    idempotency_key text UNIQUE,
    request_sha256 text,
    summary text,
    checkpoint text,
    items text
);
CREATE INDEX ON tasks (class_id, id);
CREATE INDEX ON tasks (id) WHERE status = 'running';

CREATE TABLE impact_findings (
    task_id bigint,
    object_id bigint,
    body text NOT NULL,
    PRIMARY KEY (task_id, object_id)
);

CREATE TABLE task_outputs (
    task_id bigint PRIMARY KEY REFERENCES tasks,
    body text NOT NULL
);

CREATE TABLE events (
    id bigint PRIMARY KEY,
    occurred_at timestamptz NOT NULL,
    entity_type text NOT NULL,
    entity_id bigint NOT NULL,
    action text NOT NULL,
    actor_id bigint,
    class_id bigint,
    task_id bigint,
    metadata text NOT NULL
);
CREATE INDEX ON events (task_id, id) WHERE task_id IS NOT NULL;

CREATE SEQUENCE principals_id;
CREATE SEQUENCE tokens_id;
CREATE SEQUENCE collections_id;
CREATE SEQUENCE templates_id;
CREATE SEQUENCE classes_id;
CREATE SEQUENCE class_schema_history_id;
CREATE SEQUENCE objects_id;
CREATE SEQUENCE tasks_id;
CREATE SEQUENCE events_id;

-- Guards. They hold for every client, and each function keeps this schema's search path.

CREATE FUNCTION is_restoring() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT current_setting('refschema.restoring', true) IS NOT DISTINCT FROM 'on'
$$;

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = TG_ARGV[0];
END $$;

CREATE TRIGGER starts_staged AFTER INSERT ON class_schema_revisions FOR EACH ROW
    WHEN (NEW.status <> 'staged' AND NEW.revision <> 1 AND NOT is_restoring())
    EXECUTE FUNCTION refuse('a new revision starts as staged');

CREATE TRIGGER document_is_immutable BEFORE UPDATE ON class_schema_revisions FOR EACH ROW
    WHEN ((OLD.class_id, OLD.revision, OLD.json_schema, OLD.validate_schema, OLD.created_at, OLD.created_by)
            IS DISTINCT FROM
          (NEW.class_id, NEW.revision, NEW.json_schema, NEW.validate_schema, NEW.created_at, NEW.created_by)
        OR (NEW.status <> 'active' AND (OLD.activated_at, OLD.activation_policy)
            IS DISTINCT FROM (NEW.activated_at, NEW.activation_policy)))
    EXECUTE FUNCTION refuse('a revision''s document and provenance cannot change');

CREATE TRIGGER lifecycle BEFORE UPDATE ON class_schema_revisions FOR EACH ROW
    WHEN (OLD.status || '>' || NEW.status NOT IN ('staged>active', 'staged>abandoned', 'active>retired'))
    EXECUTE FUNCTION refuse('a revision goes from staged to active or abandoned, then to retired');

CREATE FUNCTION check_revision_delete() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT FROM classes WHERE id = OLD.class_id) AND NOT is_restoring() THEN
        RAISE check_violation USING MESSAGE = 'revisions last as long as their class';
    END IF;
    RETURN OLD;
END $$;
CREATE TRIGGER is_retained BEFORE DELETE ON class_schema_revisions FOR EACH ROW
    EXECUTE FUNCTION check_revision_delete();

CREATE FUNCTION check_projection() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
DECLARE
    changed bigint;
BEGIN
    IF TG_TABLE_NAME = 'classes' THEN changed := NEW.id; ELSE changed := NEW.class_id; END IF;
    IF EXISTS (
        SELECT FROM classes c WHERE c.id = changed AND (
            NOT EXISTS (
                SELECT FROM class_schema_revisions r
                WHERE r.class_id = changed AND r.revision = c.active_revision AND r.status = 'active'
                    AND r.validate_schema = c.validate_schema
                    AND r.json_schema IS NOT DISTINCT FROM c.json_schema)
            OR EXISTS (
                SELECT FROM class_schema_revisions r
                WHERE r.class_id = changed AND r.revision > c.active_revision AND r.status = 'retired'))
    ) THEN
        RAISE check_violation USING MESSAGE = 'a class shows its active revision';
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER shows_active_revision
    AFTER INSERT OR UPDATE OF json_schema, validate_schema, active_revision ON classes
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_projection();
CREATE CONSTRAINT TRIGGER shows_active_revision AFTER INSERT OR UPDATE ON class_schema_revisions
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_projection();

CREATE TRIGGER fences_only_rise BEFORE UPDATE ON classes FOR EACH ROW
    WHEN (NEW.object_epoch < OLD.object_epoch OR NEW.last_revision < OLD.last_revision
        OR NEW.derived_generation < OLD.derived_generation)
    EXECUTE FUNCTION refuse('a class''s epoch, last revision and generation cannot fall');

-- A write that bypasses the engine still outdates the object's evidence and its class's proofs.
CREATE FUNCTION raise_revision() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.revision := OLD.revision + 1;
    RETURN NEW;
END $$;
CREATE TRIGGER raises_revision BEFORE UPDATE ON objects FOR EACH ROW
    WHEN (NEW.revision <= OLD.revision) EXECUTE FUNCTION raise_revision();

CREATE FUNCTION raise_epoch() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE classes SET object_epoch = object_epoch + 1
    WHERE id = ANY (ARRAY(SELECT DISTINCT class_id FROM changed));
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON objects REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION raise_epoch();
CREATE TRIGGER changed AFTER UPDATE ON objects REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION raise_epoch();
CREATE TRIGGER removed AFTER DELETE ON objects REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION raise_epoch();
CREATE TRIGGER keeps_key BEFORE UPDATE ON objects FOR EACH ROW
    WHEN ((OLD.class_id, OLD.id) <> (NEW.class_id, NEW.id))
    EXECUTE FUNCTION refuse('an object moves by being deleted from one class and added to another');

CREATE FUNCTION check_evidence() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NOT is_restoring() AND EXISTS (
        SELECT FROM changed e
        WHERE e.object_revision IS DISTINCT FROM
                (SELECT revision FROM objects o WHERE o.class_id = e.class_id AND o.id = e.object_id)
            OR e.schema_revision IS DISTINCT FROM
                (SELECT active_revision FROM classes c WHERE c.id = e.class_id AND c.validate_schema)
    ) THEN
        RAISE check_violation
            USING MESSAGE = 'evidence is for the active schema and the object''s current revision';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON object_schema_evidence REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION check_evidence();
CREATE TRIGGER changed AFTER UPDATE ON object_schema_evidence REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION check_evidence();

CREATE TRIGGER finished_is_final BEFORE UPDATE ON tasks FOR EACH ROW WHEN (OLD.status <> 'running')
    EXECUTE FUNCTION refuse('a finished task cannot change');
CREATE TRIGGER is_immutable BEFORE UPDATE ON impact_findings
    EXECUTE FUNCTION refuse('findings cannot change');
CREATE TRIGGER is_kept BEFORE UPDATE OR DELETE ON class_schema_history WHEN (NOT is_restoring())
    EXECUTE FUNCTION refuse('history is kept as it is');
CREATE TRIGGER is_kept BEFORE UPDATE OR DELETE ON events
    EXECUTE FUNCTION refuse('events are kept as they are');

DO $$
DECLARE
    guarded text;
BEGIN
    FOREACH guarded IN ARRAY ARRAY['classes', 'class_schema_revisions', 'class_schema_history',
        'objects', 'impact_findings', 'events']
    LOOP
        EXECUTE format('CREATE TRIGGER no_truncate BEFORE TRUNCATE ON %I '
            'EXECUTE FUNCTION refuse(''truncating would bypass the guards'')', guarded);
    END LOOP;
END $$;
